// Cuts a record into fields.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string>

#include "apps/table/syntax.hpp"

struct csv_parser;

namespace coexec::table {

/// Whether there are so many fields, and after them only empty ones.
inline bool has_width(std::span<const std::string_view> fields, std::size_t width) {
  return fields.size() >= width &&
         std::ranges::all_of(fields.subspan(width), &std::string_view::empty);
}

class Splitter {
 public:
  explicit Splitter(const Syntax& syntax);

  /// The fields, unquoted and trimmed. They are valid until the next call. Stops soon after
  /// `most_columns`.
  const std::vector<std::string_view>& split(const Record& whole);
  /// What the fields are cut from.
  std::string_view unwrapped(std::string_view record) const;

 private:
  void split_quoted(std::string_view record);
  void split_as_literals(std::string_view record);

  char delimiter_;
  Quoting quoting_;
  bool enclosed_;
  bool comments_follow_;  ///< As they may in ARFF.
  std::vector<std::string_view> fields_;
  std::string unquoted_;
  std::shared_ptr<csv_parser> parser_;
};

}  // namespace coexec::table
