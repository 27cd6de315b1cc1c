// Works out from a text's first records how it is laid out.
#pragma once

#include <coexec/runtime.hpp>

#include "apps/table/read_options.hpp"
#include "apps/table/records.hpp"
#include "apps/table/source.hpp"

namespace coexec::table {

struct Dialect {
  char delimiter = ',';
  char newline = '\n';
  std::vector<std::string> names;  ///< One for each column, empty where there is none.
  std::vector<bool> looks_numeric;
  std::string_view body;  ///< From the first row of data.
  std::size_t first_line = 1;
  bool named_in_comment = false;  ///< The names may then be only prose.
};

/// Throws where the layout is ambiguous, naming the option that settles it.
Dialect sniff(const Runtime& runtime, const Source& source, const ReadOptions& options);

}  // namespace coexec::table
