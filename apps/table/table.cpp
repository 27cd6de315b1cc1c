#include "apps/table/table.hpp"

#include "apps/common/points.hpp"
#include "apps/table/text_file.hpp"

namespace coexec::table {

std::pair<const Table*, std::size_t> Table::place_of(std::size_t row) const {
  std::size_t at = file_row(row);
  const Table* file = this;
  for (const Table& shard : shards) {
    file = &shard;
    if (at < shard.file_rows) break;
    at -= shard.file_rows;
  }
  return {file, at + file->first_file_row};
}

std::string Table::locate(std::optional<std::size_t> row, std::optional<std::size_t> column) const {
  const auto [file, at] = row ? place_of(*row) : std::pair(this, std::size_t{0});
  std::string place = file->name;
  if (row)
    place += file->text ? " line " + std::to_string(file->text->line_of(at))
                        : " row " + std::to_string(at) + " (counting from 0)";
  if (column) place += (row ? ", column " : " column ") + columns.at(*column).label();
  return place;
}

void widen_table(const Runtime& runtime, Table& table) {
  if (table.storage == Storage::native) return;
  table.visit_stored([&]<class T>(StoredRows<T> rows) {
    const auto owner = std::make_shared<SharedArray<T>>(widened(runtime, rows));
    table.values = {owner, owner->data()};
  });
  table.storage = Storage::native;
}

}  // namespace coexec::table
