#include "apps/table/table.hpp"

#include "apps/common/points.hpp"
#include "apps/table/text_file.hpp"

namespace coexec::table {

namespace {

std::pair<const Table*, std::size_t> place_in_file(const Table& table, std::size_t at) {
  const Table* file = &table;
  for (const Table& shard : table.shards) {
    file = &shard;
    if (at < shard.file_rows) break;
    at -= shard.file_rows;
  }
  return {file, at + file->first_file_row};
}

}  // namespace

std::pair<const Table*, std::size_t> Table::place_of(std::size_t row) const {
  return place_in_file(*this, file_row(row));
}

std::string Table::locate_in_file(std::size_t file_row) const {
  const auto [file, at] = place_in_file(*this, file_row);
  return file->name + (file->text ? " line " + std::to_string(file->text->line_of(at))
                                  : " row " + std::to_string(at) + " (counting from 0)");
}

std::string Table::locate(std::optional<std::size_t> row, std::optional<std::size_t> column) const {
  std::string place = row ? locate_in_file(file_row(*row)) : name;
  if (column) place += (row ? ", column " : " column ") + columns.at(*column).label();
  return place;
}

Precision settle_precision(const Table& table, std::span<const Narrowing> columns,
                           Precision asked) {
  if (asked == Precision::automatic) {
    return std::ranges::all_of(columns, &Narrowing::harmless) ? Precision::f32 : Precision::f64;
  }
  const auto huge = std::ranges::find_if(columns, &Narrowing::overflows);
  if (asked == Precision::f32 && huge != columns.end()) {
    throw Error(table.locate({}, huge - columns.begin()) +
                ": it has a value too large for float32. Use --precision f64.");
  }
  return asked;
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
