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

/// By name where both files have names, and otherwise by position in a file of the same width.
std::optional<std::size_t> find_as_in(const Table& base, const std::string& word,
                                      const Table& file) {
  if (word.empty()) return std::nullopt;
  const std::vector<std::string> base_names = table::column_names(base.own_files()[0]);
  const std::vector<std::string> names = table::column_names(file);
  const std::size_t place = table::require_column(base.name, base_names, word);
  if (!base_names[place].empty() && !std::ranges::all_of(names, &std::string::empty)) {
    const auto found = std::ranges::find(names, base_names[place]);
    return found == names.end() ? std::nullopt : std::optional<std::size_t>(found - names.begin());
  }
  return names.size() == base_names.size() ? std::optional(place) : std::nullopt;
}

}  // namespace

Input read_base(const Runtime& runtime, const std::string& path,
                const table::ReadOptions& options) {
  Input base{table::read_shards(runtime, {&path, 1}, options)};
  if (!options.id.empty())
    base.ids.emplace(runtime, base.table, table::column_named(options.id), alone());
  if (options.label.empty()) return base;
  base.labels = table::read_labels(runtime, base.table, table::column_named(options.label));
  if (options.drop_missing) blank_missing(base.labels.words);
  drop_unlabelled(runtime, base, options.drop_missing);
  return base;
}

Input read_queries(const Runtime& runtime, const std::string& path, const table::ReadOptions& given,
                   const Table& base) {
  table::ReadOptions options =
      cli::matching({base.columns, base.file_columns}, base.precision, given);
  options.columns = options.ignore = options.label = {};
  // A position need not mean the same in a file of another width.
  if (given.id.find_first_not_of("0123456789") == std::string::npos) options.id = {};
  options.keeps_cells = !given.label.empty() || !given.id.empty();
  Input queries{table::read_shards(runtime, {&path, 1}, options)};
  cli::require_columns(queries.table, base.columns.size(), "the base");
  const Table& first = queries.table.own_files()[0];
  const auto in_each = [&](const std::string& word) -> table::ColumnOf {
    return [&](const Table& file) {
      if (const auto column = find_as_in(base, word, file)) return *column;
      throw Error(file.name + " has no column \"" + word + "\", but " + first.name + " has");
    };
  };
  if (find_as_in(base, given.id, first))
    queries.ids.emplace(runtime, queries.table, in_each(given.id), alone());
  if (!find_as_in(base, given.label, first)) return queries;
  queries.labels = table::read_labels(runtime, queries.table, in_each(given.label));
  if (options.drop_missing) blank_missing(queries.labels.words);
  return queries;
}

}  // namespace coexec::knn
