// Writes rows of numbers, in the format that a path's extension names.
#pragma once

#include "apps/table/output_file.hpp"
#include "apps/table/table.hpp"

namespace coexec::table {

/// Throws unless values of T can be written to such a path. An empty path passes.
template <class T>
void check_format(const std::string& path);

struct Layout {
  std::string name = "values";  ///< For Parquet, if the columns have none.
  bool flat = false;            ///< Whether a row is a number, and not a list of one.
};

/// Text gets a header if the columns have names, and are not just one vector's.
template <class T>
void write_rows(OutputFile& file, Rows<T> rows, std::span<const Column> columns = {},
                const Layout& layout = {});

/// Its length does not depend on the number of rows.
template <class T>
std::string npy_header(std::size_t rows, std::optional<std::size_t> dims);

/// A line for each of `picks`: that word, or nothing for no_label.
void write_words(OutputFile& file, std::span<const std::string> words,
                 std::span<const Label> picks);

}  // namespace coexec::table
