#include "apps/table/suspicions.hpp"

#include <coexec/sort.hpp>

#include "apps/common/paging.hpp"

namespace coexec::table {
namespace {

bool looks_like_an_id(const std::string& name) {
  std::string lower = name;
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0; };
  for (const std::string_view word : {"id", "index", "key", "no", "number", "row"}) {
    const bool leads = lower.starts_with(word) && !is_letter(lower[word.size()]);
    if (leads) return true;
    if (!lower.ends_with(word)) continue;
    const std::size_t at = lower.size() - word.size();
    if (!is_letter(lower[at - 1]) || (name[at] != lower[at] && name[at - 1] == lower[at - 1])) {
      return true;
    }
  }
  return false;
}

/// The names that --annotate adds, if they start at column `j`. One that was taken gets `_new`.
std::string annotation_at(std::span<const Column> columns, std::size_t j) {
  const auto is = [&](std::size_t at, std::string_view word) {
    std::string_view name = at < columns.size() ? columns[at].name : std::string_view();
    while (name.ends_with("_new")) name.remove_suffix(4);
    return name == word;
  };
  if (is(j, "cluster")) return columns[j].name;
  return is(j, "outlier") && is(j + 1, "score") ? columns[j].name + "," + columns[j + 1].name : "";
}

bool all_distinct(const Runtime& runtime, const Table& table, std::size_t column) {
  const bool paged = beyond_room(runtime, table.rows * sizeof(double));
  SharedArray<double> values = runtime.allocate<double>(table.rows);
  table.visit([&](auto rows) {
    runtime.for_each(rows.count, step_of(rows.dims * sizeof(double)), [&](Range some) {
      for (std::size_t row = some.begin; row < some.end; ++row) values[row] = rows[row][column];
    });
  });
  if (paged) {
    const SharedArray<double> sorted = runtime.allocate<double>(table.rows);
    sort::values<double>(runtime, values, sorted);
    values = sorted;
  } else {
    std::ranges::sort(values);
  }
  for (std::size_t row = 1; row < values.size(); ++row) {
    tend_at(runtime, row);
    if (values[row - 1] == values[row]) return false;
  }
  return true;
}

template <Real T>
bool ends_with_totals(const Runtime& runtime, Rows<T> rows) {
  // A sheet may have saved its cells as it shows them, rounded.
  constexpr double tolerance = 1e-3;
  const auto last = rows[rows.count - 1];
  for (std::size_t j = 0; j < rows.dims; ++j) {
    double sum = 0;
    in_steps(runtime, rows.count - 1, step_of(rows.dims * sizeof(T)), [&](Range some) {
      for (std::size_t row = some.begin; row < some.end; ++row) sum += rows[row][j];
    });
    if (!(std::abs(sum - last[j]) <= tolerance * std::abs(sum))) return false;
  }
  return std::ranges::any_of(last, [](T value) { return value != 0; });
}

}  // namespace

void warn_of_columns(const Runtime& runtime, const Table& table,
                     const std::function<bool(const Column&)>& has_integers) {
  for (std::size_t j = 0; j < table.columns.size() && table.columns.size() > 1; ++j) {
    const Column& column = table.columns[j];
    if (const std::string list = annotation_at(table.columns, j);
        !list.empty() && has_integers(column)) {
      runtime.log(Severity::warning,
                  table.name + ": column " + column.label() +
                      " looks like a result that --annotate wrote, but is used as data. Leave it "
                      "out with --ignore " +
                      list + ".");
      continue;
    }
    // As pandas and R write an index.
    if (column.number == 1 && (column.name.empty() || column.name == "Unnamed: 0") &&
        !table.columns[1].name.empty()) {
      runtime.log(Severity::warning, table.name +
                                         ": column 1 has no name, so it may be an index, but is "
                                         "used as data. Leave it out with --ignore 1.");
      continue;
    }
    if (table.rows < 2 || !has_integers(column) || !looks_like_an_id(column.name)) {
      continue;
    }
    if (!all_distinct(runtime, table, j)) continue;
    runtime.log(Severity::warning, table.name + ": column " + column.label() +
                                       " looks like an id, but is used as data. Leave it out with "
                                       "--ignore.");
  }
}

void warn_of_totals(const Runtime& runtime, const Table& table) {
  // Fewer rows add up by chance, and more do not fit in a sheet.
  constexpr std::size_t fewest = 5;
  constexpr std::size_t most = std::size_t{1} << 20;
  if (table.rows < fewest || table.rows > most) return;
  table.visit([&](auto rows) {
    if (!ends_with_totals(runtime, rows)) return;
    runtime.log(Severity::warning, table.locate(rows.count - 1, {}) +
                                       " is the sum of the rows above it, but is used as data. "
                                       "Remove it if it is a row of totals.");
  });
}

}  // namespace coexec::table
