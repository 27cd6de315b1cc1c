#include "apps/cli/commands/knn/input.hpp"

#include "apps/cli/common/steps.hpp"
#include "apps/table/cell.hpp"
#include "apps/table/columns.hpp"
#include "apps/table/dropping.hpp"
#include "apps/table/shards.hpp"

namespace coexec::knn {
namespace {

using table::Table;

void blank_missing(std::vector<std::string>& words) {
  std::ranges::replace_if(
      words,
      [](const std::string& word) { return table::classify(word).kind == table::Cell::missing; },
      "");
}

void drop_unlabelled(const Runtime& runtime, Input& base, bool allowed) {
  Table& table = base.table;
  SharedArray<Label>& labels = base.labels.of_rows;
  const auto labelled = [&](std::size_t row) { return !base.labels.words[labels[row]].empty(); };
  const std::size_t count = table::count_rows(runtime, table.rows, [&](std::size_t row) {
    if (allowed || labelled(row)) return labelled(row);
    throw Error(table.locate(row, {}) + " has no label. Use --drop-missing to skip such rows.");
  });
  if (count == table.rows) return;
  if (count == 0) throw Error(table.name + " has no labels");
  runtime.log(Severity::notice, fmt::format("{}: left out {} of {} rows for missing labels",
                                            table.name, table.rows - count, table.file_rows));
  table::keep_rows(runtime, table, table.row_bytes(), count, labelled,
                   table::allocate_values<char>(runtime, count, table.row_bytes()));
  const SharedArray<Label> left = runtime.allocate<Label>(count);
  for (std::size_t row = 0, next = 0; row < labels.size(); ++row) {
    tend_at(runtime, row);
    if (labelled(row)) left[next++] = labels[row];
  }
  labels = left;
}

bool has_column(const Table& table, const std::string& word) {
  const Table& first = table.own_files()[0];
  return table::find_column(first.name, table::column_names(first), word).has_value();
}

}  // namespace

Input read_base(const Runtime& runtime, const std::string& path, const table::ReadOptions& options,
                bool has_queries) {
  Input base{table::read_shards(runtime, {&path, 1}, options)};
  if (!options.id.empty() && (!has_queries || has_column(base.table, options.id)))
    base.ids.emplace(runtime, base.table, table::ColumnOf(base.table, options.id), alone());
  if (options.label.empty()) return base;
  base.labels = table::read_labels(runtime, base.table, {base.table, options.label});
  if (options.drop_missing) blank_missing(base.labels.words);
  drop_unlabelled(runtime, base, options.drop_missing);
  return base;
}

Input read_queries(const Runtime& runtime, const std::string& path, const table::ReadOptions& given,
                   const std::string& columns, const Input& base) {
  const Table& rows = base.table;
  table::ReadOptions options = cli::matching(
      {rows.columns, rows.file_columns, !given.columns.empty()}, rows.precision, given);
  options.columns = columns;
  options.ignore = options.label = {};
  // A position need not mean the same in a file of another width.
  if (base.ids && given.id.find_first_not_of("0123456789") == std::string::npos) options.id = {};
  options.keeps_cells = !given.label.empty() || !given.id.empty();
  Input queries{table::read_shards(runtime, {&path, 1}, options)};
  cli::require_columns(queries.table, rows.columns.size(), "the base");
  const Table& first = queries.table.own_files()[0];
  if (!given.id.empty()) {
    const table::ColumnOf id(base.ids ? rows : queries.table, given.id);
    if (id.find(first)) queries.ids.emplace(runtime, queries.table, id, alone());
    if (!base.ids || !queries.ids)
      runtime.log(Severity::notice, (base.ids ? queries.table : rows).name + " has no ids");
  }
  if (given.label.empty()) return queries;
  const table::ColumnOf label(rows, given.label);
  if (!label.find(first)) return queries;
  queries.labels = table::read_labels(runtime, queries.table, label);
  if (options.drop_missing) blank_missing(queries.labels.words);
  return queries;
}

}  // namespace coexec::knn
