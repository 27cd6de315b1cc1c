#include "apps/cli/commands/kmeans/categories.hpp"

#include <map>
#include <set>

#include <nlohmann/json.hpp>

#include "apps/table/cells.hpp"
#include "apps/table/columnar_source.hpp"
#include "apps/table/text_fields.hpp"

namespace coexec::kmeans {
namespace {

using table::Table;

constexpr std::size_t most_categories = 16;
constexpr std::size_t most_words = 1000;
constexpr std::size_t most_codes = 12;  ///< A column of numbers with more is a measure.

/// For each value, its rows' weight in each cluster and then in all the others.
struct Tally {
  bool full() const { return counts.size() > limit; }
  std::vector<double>& of(std::string_view value) {
    constexpr std::size_t longest = 200;
    const auto found = counts.find(value = value.substr(0, longest));
    return found != counts.end() ? found->second
                                 : counts[std::string(value)] = std::vector<double>(width);
  }

  table::ColumnOf column;
  std::size_t limit = 0;
  std::size_t width = 0;
  std::map<std::string, std::vector<double>, std::less<>> counts;
};

/// Numbered as a flag would number them.
std::vector<table::Column> columns_left_out(const Table& table) {
  const Table& file = table.own_files()[0];
  const std::vector<std::string> names = table::column_names(file);
  std::set<std::size_t> places;
  std::set<std::string> fields;
  for (const table::Column& column : table.columns) {
    if (file.columnar) {
      fields.insert(column.in_vector ? column.name.substr(0, column.name.rfind('[')) : column.name);
    } else {
      places.insert(file.text ? file.text->unpacking.field_of(column.number - 1)
                              : column.number - 1);
    }
  }
  std::vector<table::Column> unused;
  for (std::size_t at = 0; at < (names.empty() ? file.file_columns : names.size()); ++at) {
    const std::string name = names.empty() ? "" : names[at];
    if (!places.contains(at) && !fields.contains(name)) unused.push_back({name, at + 1});
  }
  return unused;
}

/// The most values that the column may have, to be a category.
std::size_t limit_for(const Table& file, std::size_t place) {
  if (file.text) {
    const table::Dialect& dialect = file.text->dialect;
    if (dialect.lists[place].size > 0) return 0;
    return dialect.syntax.shape[place] == table::Content::text || dialect.declared_text[place]
               ? most_words
               : most_codes;
  }
  const table::Field::Kind kind =
      file.columnar ? file.columnar->fields()[place].kind : table::Field::absent;
  return kind == table::Field::other ? most_words : kind == table::Field::number ? most_codes : 0;
}

/// `row_of` gives the table's row for one of the file, or none if it was dropped.
void count_file(const Table& file, const Clustered& clustered, std::span<Tally> tallies,
                const auto& row_of) {
  std::vector<std::pair<Tally*, std::size_t>> present;
  for (Tally& tally : tallies) {
    if (const auto place = tally.column.find(file)) present.emplace_back(&tally, *place);
  }
  const auto count = [&](Tally& tally, std::string_view value, std::optional<std::size_t> row) {
    if (!row || tally.full()) return;
    tally.of(value)[std::min<std::size_t>(clustered.labels[*row], clustered.clusters)] +=
        clustered.weight_of(*row);
  };
  if (file.text && !present.empty()) {
    std::size_t file_row = 0;
    table::for_records(file, [&](auto fields) {
      const std::optional<std::size_t> row = row_of(file_row++);
      for (const auto& [tally, place] : present) count(*tally, fields[place], row);
    });
  }
  if (!file.columnar) return;
  const std::size_t start = file.first_file_row;
  for (const auto& column : present) {
    if (column.first->full()) continue;
    file.columnar->scan({start, start + file.file_rows}, {column.second},
                        table::ColumnarSource::text_bytes,
                        [&](const table::ColumnarBatch& batch, std::size_t first, Range rows) {
                          for (std::size_t i = 0; i < rows.size(); ++i) {
                            count(*column.first, batch.text(0, first + i).value_or(""),
                                  row_of(rows.begin + i - start));
                          }
                          return !column.first->full();
                        });
  }
}

void add_other_ranks(Tally& tally, const Collective& ranks) {
  std::string own;
  nlohmann::json::to_cbor(nlohmann::json(tally.counts), own);
  tally.counts.clear();
  for (const std::string& bytes : ranks.allgather(own)) {
    const auto counts = nlohmann::json::from_cbor(bytes);
    for (const auto& entry : counts.items()) {
      std::vector<double>& sums = tally.of(entry.key());
      for (std::size_t cluster = 0; cluster < sums.size(); ++cluster)
        sums[cluster] += entry.value()[cluster].get<double>();
    }
  }
}

Category category_of(const table::Column& column, const Tally& tally) {
  std::vector<double> totals(tally.width);
  for (const auto& [text, weights] : tally.counts)
    std::ranges::transform(totals, weights, totals.begin(), std::plus());
  const double all = std::reduce(totals.begin(), totals.end());
  Category category{table::plain_name(column)};
  for (auto [text, weights] : tally.counts) {
    const double share = std::reduce(weights.begin(), weights.end()) / all;
    std::ranges::transform(weights, totals, weights.begin(), std::divides());
    category.values.push_back({text, share, std::move(weights)});
  }
  std::ranges::stable_sort(category.values, std::greater(), &Category::Value::share);
  return category;
}

}  // namespace

Unused unused_columns(const Table& table, const Clustered& clustered, const Collective& ranks) {
  struct Wanted {
    std::size_t number;
    std::size_t limit;
  };
  Unused unused;
  std::vector<Wanted> wanted;
  std::optional<std::size_t> weights;
  if (ranks.rank() == 0) {
    unused.columns = columns_left_out(table);
    weights = table::find_column(table.name, table::column_names(table.own_files()[0]),
                                 clustered.weights_column);
  }
  for (const table::Column& column : unused.columns) {
    if (weights == column.number - 1) continue;
    if (const std::size_t limit = limit_for(table.own_files()[0], column.number - 1))
      wanted.push_back({column.number, limit});
  }
  std::ranges::stable_sort(wanted, std::greater(), &Wanted::limit);
  wanted.resize(std::min(wanted.size(), most_categories));
  wanted = ranks.join<Wanted>(wanted);
  std::vector<Tally> tallies;
  for (const auto [number, limit] : wanted)
    tallies.push_back({{table, std::to_string(number), ranks}, limit, clustered.clusters + 1});

  for (std::size_t before = 0; const Table& file : table.own_files()) {
    count_file(file, clustered, tallies, [&](std::size_t file_row) -> std::optional<std::size_t> {
      const std::size_t row =
          table.kept.size() == 0
              ? before + file_row
              : std::ranges::lower_bound(table.kept, before + file_row) - table.kept.begin();
      if (row == table.rows || table.file_row(row) != before + file_row) return std::nullopt;
      return row;
    });
    before += file.file_rows;
  }

  const std::size_t rows = ranks.place(table.rows).all;
  for (std::size_t i = 0; i < tallies.size(); ++i) {
    Tally& tally = tallies[i];
    add_other_ranks(tally, ranks);
    const table::Column column{tally.column.name(), wanted[i].number};
    // Names and ids have a value for nearly every row.
    if (tally.full() || 2 * tally.counts.size() > rows) {
      if (tally.limit == most_words) unused.too_varied.push_back(column);
    } else if (tally.counts.size() > 1) {
      unused.categories.push_back(category_of(column, tally));
    }
  }
  return unused;
}

}  // namespace coexec::kmeans
