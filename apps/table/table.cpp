#include "apps/table/table.hpp"

#include "apps/table/text_file.hpp"

namespace coexec::table {

std::string Table::locate(std::optional<std::size_t> row, std::optional<std::size_t> column) const {
  std::size_t at = row ? file_row(*row) : 0;
  const Table* file = this;
  for (const Table& shard : row ? std::span(shards) : std::span<const Table>()) {
    file = &shard;
    if (at < shard.file_rows) break;
    at -= shard.file_rows;
  }
  at += file->first_file_row;
  std::string place = file->name;
  if (row)
    place += file->text ? " line " + std::to_string(file->text->line_of(at))
                        : " row " + std::to_string(at) + " (counting from 0)";
  if (column) place += (row ? ", column " : " column ") + columns.at(*column).label();
  return place;
}

}  // namespace coexec::table
