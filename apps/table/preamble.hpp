// Reads down from the top of a sample, to find what is a title, what the header, and where the data
// starts.
#pragma once

#include "apps/table/read_options.hpp"
#include "apps/table/sample.hpp"

namespace coexec::table {

struct Preamble {
  const SampledRecord* header = nullptr;
  std::vector<std::size_t> title_lines;
  std::size_t start = 0;  ///< The position of the first row of data.
  /// Whether that row might be a header, of either kind.
  bool may_number = false;
  bool may_name = false;
};

/// Throws where a line is as likely to be a header as a row. `expected` are names that another file
/// or a model has.
Preamble read_preamble(const std::string& name, const Sample& sample,
                       std::optional<bool> has_header, std::span<const Column> expected);

}  // namespace coexec::table
