#include "apps/table/shards.hpp"

#include <filesystem>
#include <iomanip>
#include <sstream>
#include <utility>

#include "apps/common/paging.hpp"
#include "apps/table/binary.hpp"
#include "apps/table/read.hpp"
#include "apps/table/sample.hpp"

namespace coexec::table {
namespace {

/// Whether a file has at most a header, as an empty partition does.
bool is_hollow(const std::string& path) {
  constexpr std::size_t largest = std::size_t{1} << 20;
  std::error_code unknown;
  if (path == "-" || std::filesystem::file_size(path, unknown) > largest) return false;
  const Source source = open_source(path);
  const std::string_view text = source.bytes;
  try {
    if (!text.empty() && binary_layout(source)) return false;
  } catch (const NoRows&) {
    return true;
  }
  return text.empty() ||
         (text.find('\n') == text.size() - 1 && take_sample(path, text, '\n', 0).columns == 0);
}

std::vector<std::string> with_rows(const Runtime& runtime, std::span<const std::string> paths,
                                   const Collective& ranks) {
  std::vector<char> hollow;
  if (ranks.rank() == 0) std::ranges::transform(paths, std::back_inserter(hollow), is_hollow);
  hollow = ranks.join<char>(hollow);
  if (std::ranges::count(hollow, 0) == 0) return {paths[0]};
  std::vector<std::string> kept;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    hollow[i] == 0 ? kept.push_back(paths[i])
                   : runtime.log(Severity::notice, paths[i] + " has no rows");
  }
  return kept;
}

/// By size. Rank 0 has the first.
std::span<const std::string> own_paths(std::span<const std::string> paths,
                                       const Collective& ranks) {
  std::vector<double> starts{0};
  for (const std::string& path : paths) {
    std::error_code unknown;
    const auto size = static_cast<double>(std::filesystem::file_size(path, unknown));
    starts.push_back(starts.back() + 1 + (unknown ? 0 : size));
  }
  // Ranks may see a file differently, if it is on one machine's disk, and must still agree.
  starts = ranks.join<double>(ranks.rank() == 0 ? starts : std::vector<double>());
  const auto first_of = [&](std::size_t rank) -> std::size_t {
    const double from =
        starts.back() * static_cast<double>(rank) / static_cast<double>(ranks.size());
    std::size_t at = rank > 0 ? 1 : 0;
    while (at < paths.size() && (starts[at] + starts[at + 1]) / 2 < from) ++at;
    return at;
  };
  return paths.subspan(first_of(ranks.rank()), first_of(ranks.rank() + 1) - first_of(ranks.rank()));
}

Expected columns_of_first(const std::vector<Table>& own, const Collective& ranks) {
  std::ostringstream out;
  if (ranks.rank() == 0) {
    out << own[0].file_columns;
    for (const Column& column : own[0].columns)
      out << ' ' << column.number << std::quoted(column.name);
  }
  std::istringstream in(ranks.allgather(out.str())[0]);
  Expected first;
  in >> first.file_columns;
  for (Column column; in >> column.number >> std::quoted(column.name);)
    first.columns.push_back(column);
  return first;
}

/// As if they were one file.
Precision joint_precision(const std::vector<Table>& own, std::size_t dims,
                          const Collective& ranks) {
  std::vector<Narrowing> columns(dims);
  std::size_t wide = 0;
  for (const Table& shard : own) {
    wide += shard.narrowing.empty() && shard.precision == Precision::f64 ? 1 : 0;
    for (std::size_t j = 0; j < shard.narrowing.size(); ++j) columns[j].include(shard.narrowing[j]);
  }
  ranks.combine(columns);
  return ranks.place(wide).all == 0 && std::ranges::all_of(columns, &Narrowing::harmless)
             ? Precision::f32
             : Precision::f64;
}

template <Real T>
void join_values(const Runtime& runtime, Table& table) {
  const std::shared_ptr<T> values = allocate_values<T>(runtime, table.rows, table.columns.size());
  T* next = values.get();
  for (Table& shard : table.shards) {
    const std::span own = shard.view<T>().values();
    copy_paged(runtime, own, next);
    shard.values = {values, std::exchange(next, next + own.size())};
  }
  table.values = values;
}

void join_kept(const Runtime& runtime, Table& table) {
  table.kept = runtime.allocate<std::size_t>(table.rows);
  std::size_t* next = table.kept.data();
  for (std::size_t before = 0; const Table& shard : table.shards) {
    runtime.for_each(shard.rows, step_of(sizeof(std::size_t)), [&](Range some) {
      for (std::size_t row = some.begin; row < some.end; ++row)
        next[row] = before + shard.file_row(row);
    });
    next += shard.rows;
    before += shard.file_rows;
  }
}

/// How many times larger than the first file they all are, if their sizes tell.
double multiple_of_first(std::span<const std::string> paths) {
  std::vector<double> sizes;
  for (const std::string& path : paths) {
    std::error_code unknown;
    const auto size = static_cast<double>(std::filesystem::file_size(path, unknown));
    sizes.push_back(unknown ? 0 : size);
  }
  return sizes[0] > 0 ? std::reduce(sizes.begin(), sizes.end()) / sizes[0]
                      : static_cast<double>(sizes.size());
}

}  // namespace

Table read_shards(const Runtime& runtime, std::span<const std::string> given,
                  const ReadOptions& options) {
  const Collective& ranks = *options.ranks;
  const std::vector<std::string> paths =
      given.size() > 1 ? with_rows(runtime, given, ranks) : std::vector{given[0]};
  if (paths.size() == 1 && (ranks.size() == 1 || ranks.each(char{is_mappable(paths[0])})[0] != 0))
    return read(runtime, paths[0], options);

  const std::span own = own_paths(paths, ranks);
  ReadOptions each = options;
  each.ranks = &alone();
  each.on_shape = [&, first = true](Shape shape) mutable {
    if (!std::exchange(first, false) || !options.on_shape) return;
    shape.rows *= multiple_of_first(own);
    options.on_shape(shape);
  };
  Table table{.name =
                  paths[0] +
                  (paths.size() > 1 ? " and " + std::to_string(paths.size() - 1) + " more" : "")};
  std::vector<Table>& shards = table.shards;
  if (ranks.rank() == 0) shards.push_back(read(runtime, own[0], each));
  each.expected = columns_of_first(shards, ranks);
  each.columns = each.ignore = {};
  table.columns = each.expected->columns;
  table.file_columns = each.expected->file_columns;
  for (const std::string& path : own.subspan(shards.size())) {
    const Table& shard = shards.emplace_back(read(runtime, path, each));
    if (shard.file_columns == table.file_columns) continue;
    throw Error(path + " has " + std::to_string(shard.file_columns) + " columns, but " + paths[0] +
                " has " + std::to_string(table.file_columns));
  }

  each.precision = table.precision = options.precision != Precision::automatic
                                         ? options.precision
                                         : joint_precision(shards, table.columns.size(), ranks);
  for (std::size_t i = 0; i < shards.size(); ++i) {
    if (shards[i].precision != table.precision) shards[i] = read(runtime, own[i], each);
    table.rows += shards[i].rows;
    table.file_rows += shards[i].file_rows;
  }
  if (table.rows < table.file_rows) join_kept(runtime, table);
  if (shards.size() == 1) {
    table.values = shards[0].values;
  } else {
    (table.precision == Precision::f32 ? join_values<float> : join_values<double>)(runtime, table);
  }
  table.first_file_row = ranks.place(table.file_rows).own.begin;
  return table;
}

}  // namespace coexec::table
