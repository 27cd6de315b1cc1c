// A text file, and where its rows are.
#pragma once

#include <coexec/runtime.hpp>

#include "apps/table/source.hpp"
#include "apps/table/unpacking.hpp"

namespace coexec::table {

struct TextFile {
  /// A run of rows for one worker.
  struct Piece {
    std::size_t first_row = 0;
    std::size_t line = 0;
    std::string_view text;
  };

  Records records(const Piece& piece) const {
    return {source.name, piece.text, dialect.syntax, piece.line};
  }
  /// Of a record that has been parsed, and so had a field for each column unless the file has
  /// changed.
  std::span<const std::string_view> fields_again(Splitter& splitter, const Record& record) const;
  /// Rows count from the start of the file here.
  Record record(std::size_t row) const;
  std::size_t line_of(std::size_t row) const { return record(row).line; }

  Source source;
  Dialect dialect;
  bool non_finite = false;  ///< As in ReadOptions.
  char decimal = 0;         ///< The mark, where the other groups thousands.
  Unpacking unpacking;
  std::vector<Piece> pieces;
  std::size_t rows = 0;  ///< This rank's, from which its pieces count.
  Place place;
  Oddities oddities;
};

/// Finds this rank's rows.
void index_rows(const Runtime& runtime, TextFile& file, const Collective& ranks);

}  // namespace coexec::table
