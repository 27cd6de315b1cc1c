// A text's fields as columns. A field that is used as a vector has a column for each value.
#pragma once

#include "apps/table/columns.hpp"
#include "apps/table/dialect.hpp"

namespace coexec::table {

class Unpacking {
 public:
  Unpacking() = default;
  /// `vectors` are fields that hold lists.
  Unpacking(const Dialect& dialect, const Picks& vectors);

  bool has_vectors() const { return !widths_.empty(); }
  /// One for each column.
  const std::vector<std::string>& names() const { return names_; }
  std::size_t field_of(std::size_t column) const {
    return has_vectors() ? fields_[column] : column;
  }
  bool in_vector(std::size_t column) const { return has_vectors() && widths_[fields_[column]] > 0; }
  Picks columns_of(const Picks& fields) const;
  std::vector<Column> describe(const Picks& columns) const;

  /// Gives `cells` one for each column, which are empty for an empty list. Returns the first field
  /// that has the wrong number of values, if there is one.
  std::optional<std::size_t> unpack(std::span<const std::string_view> fields,
                                    std::vector<std::string_view>& cells) const;

 private:
  std::vector<std::string> names_;
  std::vector<std::size_t> fields_;  ///< Of each column.
  std::vector<std::size_t> widths_;  ///< Of each field: 0 unless it is a vector.
};

struct TextRequest {
  Unpacking unpacking;
  Request request;  ///< Of its columns.
};

/// As in a Parquet file, one column of vectors is the data unless the options say otherwise.
TextRequest request_from_text(const Runtime& runtime, const std::string& file,
                              const Dialect& dialect, const ReadOptions& options);

}  // namespace coexec::table
