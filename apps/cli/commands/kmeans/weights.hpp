// What `--weights` names: a file, or a column of the input.
#pragma once

#include "apps/cli/common/job.hpp"

namespace coexec::cli {

/// A file of that name wins. Every rank calls it.
bool names_a_column(const Job& job, const std::string& word);

/// One for each of this rank's rows of the data.
template <Real T>
SharedArray<T> weights_in_file(const Job& job, const std::string& path, const table::Table& data);

/// The same from the column `read.weights`. With --drop-missing, the data loses the rows that have
/// none.
template <Real T>
SharedArray<T> weights_in_column(const Job& job, const table::ReadOptions& read,
                                 table::Table& data);

/// Exact, and rounded once. With no weights it is the number of rows.
template <Real T>
double total_weight(const Job& job, std::span<const T> weights, std::size_t rows);

}  // namespace coexec::cli
