#include "apps/cli/commands/knn/input.hpp"

#include "apps/cli/common/steps.hpp"
#include "apps/table/cell.hpp"
#include "apps/table/dropping.hpp"
#include "apps/table/read.hpp"
#include "apps/table/text_file.hpp"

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
  table.visit([&]<class T>(Rows<T> all) {
    table::keep_rows(runtime, table, count, labelled,
                     table::allocate_values<T>(runtime, count, all.dims));
  });
  const SharedArray<Label> left = runtime.allocate<Label>(count);
  for (std::size_t row = 0, next = 0; row < labels.size(); ++row) {
    tend_at(runtime, row);
    if (labelled(row)) left[next++] = labels[row];
  }
  labels = left;
}

/// By name where both files have names, and otherwise by position in a file of the same width.
std::optional<std::size_t> find_label_column(const Table& base, const Table& queries) {
  if (!base.label_column) return std::nullopt;
  const std::string name = base.text ? base.text->dialect.names[*base.label_column] : "";
  if (!name.empty() && !queries.columns[0].name.empty()) {
    const std::vector<std::string>& names = queries.text->dialect.names;
    const auto found = std::ranges::find(names, name);
    return found == names.end() ? std::nullopt : std::optional<std::size_t>(found - names.begin());
  }
  return queries.file_columns == base.file_columns ? base.label_column : std::nullopt;
}

}  // namespace

Input read_base(const Runtime& runtime, const std::string& path,
                const table::ReadOptions& options) {
  const table::Source source = table::open_source(path, &runtime);
  Input base{table::read(runtime, source, options)};
  if (!base.table.label_column) return base;
  base.labels = table::read_labels(runtime, source, base.table, *base.table.label_column);
  if (options.drop_missing) blank_missing(base.labels.words);
  drop_unlabelled(runtime, base, options.drop_missing);
  return base;
}

Input read_queries(const Runtime& runtime, const std::string& path, table::ReadOptions options,
                   const Table& base) {
  options = cli::matching({base.columns, base.file_columns}, base.precision, options);
  options.columns = options.ignore = options.label = {};
  const table::Source source = table::open_source(path, &runtime);
  Input queries{table::read(runtime, source, options)};
  cli::require_columns(queries.table, base.columns.size(), "the base");
  if (const auto column = find_label_column(base, queries.table)) {
    queries.labels = table::read_labels(runtime, source, queries.table, *column);
    if (options.drop_missing) blank_missing(queries.labels.words);
  }
  return queries;
}

}  // namespace coexec::knn
