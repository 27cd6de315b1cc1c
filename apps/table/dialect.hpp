// Works out from a text's first records how it is laid out.
#pragma once

#include <coexec/runtime.hpp>

#include "apps/table/literals.hpp"
#include "apps/table/read_options.hpp"
#include "apps/table/records.hpp"
#include "apps/table/source.hpp"

namespace coexec::table {

struct Dialect {
  Syntax syntax;
  std::vector<std::string> names;   ///< One for each field, empty where there is none.
  std::vector<List> lists;          ///< Likewise: what most of its first cells are, or of size 0.
  std::vector<bool> declared_text;  ///< Likewise: the file says that its numbers are names.
  std::optional<std::size_t> declared_rows;
  std::string_view body;  ///< From the first row of data.
  std::size_t first_line = 1;
  Oddities oddities;              ///< Of what is above that.
  bool named_in_comment = false;  ///< The names may then be only prose.
  bool has_points = false;        ///< A sampled number has one that can only be a decimal mark.
  bool numbered = false;          ///< The first column counts up, as far as it was sampled.
};

/// Throws where the layout is ambiguous, naming the option that settles it.
Dialect sniff(const Runtime& runtime, const Source& source, const ReadOptions& options);

}  // namespace coexec::table
