// Cuts a record into fields.
#pragma once

#include <memory>
#include <string>

#include "apps/table/syntax.hpp"

struct csv_parser;

namespace coexec::table {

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
