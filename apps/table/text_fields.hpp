// Going back to the fields of a text table's rows.
#pragma once

#include "apps/common/paging.hpp"
#include "apps/table/inputs.hpp"
#include "apps/table/table.hpp"
#include "apps/table/text_file.hpp"

namespace coexec::table {

/// Calls `use(row, fields)` for each of the table's rows in one piece of its text, and returns
/// them.
template <class Use>
Range for_fields(const Runtime& runtime, const Table& table, std::size_t piece_number, Use use) {
  const TextFile& file = *table.text;
  const TextFile::Piece& piece = file.pieces[piece_number];
  const std::size_t first =
      table.kept.size() == 0 ? piece.first_row
                             : lower_bound_paged<std::size_t>(runtime, table.kept, piece.first_row);
  Records records = file.records(piece);
  Splitter splitter(file.dialect.syntax);
  std::size_t row = first;
  Record record;
  for (std::size_t at = piece.first_row; row < table.rows && records.next(record); ++at) {
    if (at == table.file_row(row)) use(row++, file.fields_again(splitter, record));
  }
  return {first, row};
}

/// Calls `use(fields)` for each row that this rank has of the file, dropped or not, in order.
template <class Use>
void for_records(const Table& table, Use use) {
  const TextFile& file = *table.text;
  Splitter splitter(file.dialect.syntax);
  std::size_t row = 0;
  for (const TextFile::Piece& piece : file.pieces) {
    file.source.tend();
    Records records = file.records(piece);
    for (Record record; row < table.file_rows && records.next(record); ++row)
      use(file.fields_again(splitter, record));
  }
  if (row < table.file_rows) throw Error(complaint_of_change(file.source.name));
}

}  // namespace coexec::table
