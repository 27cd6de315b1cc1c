#include "apps/table/shards.hpp"

#include <malloc.h>

#include <atomic>
#include <filesystem>
#include <iomanip>
#include <sstream>
#include <utility>

#include "apps/common/paging.hpp"
#include "apps/table/binary.hpp"
#include "apps/table/columnar_source.hpp"
#include "apps/table/read.hpp"
#include "apps/table/shard_list.hpp"
#include "apps/table/text_file.hpp"

namespace coexec::table {
namespace {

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
      out << ' ' << column.number << ' ' << column.in_vector << std::quoted(column.name);
  }
  std::istringstream in(ranks.allgather(out.str())[0]);
  Expected first;
  in >> first.file_columns;
  for (Column column; in >> column.number >> column.in_vector >> std::quoted(column.name);)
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

/// Each shard is let go once it has been copied, so that the two are never both whole.
void join_values(const Runtime& runtime, Table& table) {
  const std::shared_ptr<char> values =
      allocate_values<char>(runtime, table.rows, table.row_bytes());
  char* next = values.get();
  for (std::size_t copied = 0; Table & shard : table.shards) {
    Table part{.rows = shard.rows,
               .columns = table.columns,
               .precision = table.precision,
               .values = std::move(shard.values),
               .storage = std::exchange(shard.storage, table.storage)};
    if (table.storage == Storage::native) widen_table(runtime, part);
    const std::span own(static_cast<const char*>(part.values.get()), part.rows * part.row_bytes());
    copy_paged(runtime, own, next);
    shard.values = {values, std::exchange(next, next + own.size())};
    if (shard.binary) shard.binary->source.forget();
    // Small shards come from the heap, which would keep them.
    copied += own.size();
    if (copied < 8 * step_bytes) continue;
    part.values.reset();
    malloc_trim(0);
    copied = 0;
  }
  table.values = values;
}

/// Narrow only if all are alike, since ranks lend each other rows as they are stored.
Storage joint_storage(const std::vector<Table>& own, const Collective& ranks) {
  std::vector<Storage> all;
  for (const Table& shard : own) all.push_back(shard.storage);
  all = ranks.join<Storage>(all);
  return std::ranges::count(all, all[0]) == std::ssize(all) ? all[0] : Storage::native;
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

Table read_later(const Runtime& runtime, const std::string& path, const ReadOptions& options,
                 const std::string& first_path) {
  const Expected& first = options.expected.value();
  Table shard = read(runtime, path, options);
  // Types tell a columnar file's data from the rest, so the rest may differ.
  if (shard.columnar ? shard.columns.size() != first.columns.size()
                     : shard.file_columns != first.file_columns) {
    throw Error(path + " has " + std::to_string(shard.file_columns) + " columns, but " +
                first_path + " has " + std::to_string(first.file_columns));
  }
  // There may be thousands, and they would all say the same.
  if (shard.columnar) shard.columns = std::vector<Column>();
  return shard;
}

/// Those of `paths` that `shards` lacks. Columnar files often have too few row groups to occupy the
/// workers, who then take a file each.
void read_rest(const Runtime& runtime, std::span<const std::string> paths, ReadOptions options,
               const std::string& first_path, std::vector<Table>& shards) {
  if (shards.empty() && !paths.empty())
    shards.push_back(read_later(runtime, paths[0], options, first_path));
  options.on_shape = nullptr;
  const std::size_t done = shards.size();
  shards.resize(paths.size());
  const std::size_t left = paths.size() - done;
  options.on_one_worker =
      left > 0 && shards[0].columnar &&
      shards[0].columnar->parts() < std::min<std::size_t>(left, runtime.workers());
  if (!options.on_one_worker) {
    for (std::size_t i = done; i < paths.size(); ++i)
      shards[i] = read_later(runtime, paths[i], options, first_path);
    return;
  }
  // The first file's fault is the one to report, whichever is found first.
  std::vector<std::exception_ptr> failures(left);
  std::atomic<std::size_t> failed = left;
  runtime.for_each(left, 1, [&](Range one) {
    try {
      if (one.begin < failed)
        shards[done + one.begin] =
            read_later(runtime, paths[done + one.begin], options, first_path);
    } catch (const Error&) {
      failures[one.begin] = std::current_exception();
      failed = one.begin;
    }
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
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

void join_rows(const Runtime& runtime, Table& table) {
  table.sharded = true;
  table.rows = table.file_rows = 0;
  for (const Table& shard : table.shards) {
    table.rows += shard.rows;
    table.file_rows += shard.file_rows;
  }
  if (table.rows < table.file_rows) join_kept(runtime, table);
}

Table read_shards(const Runtime& runtime, std::span<const std::string> given,
                  const ReadOptions& options) {
  const Collective& ranks = *options.ranks;
  const ShardList listed(runtime, given, options);
  const std::vector<std::string>& paths = listed.paths;
  if (paths.size() == 1 && (ranks.size() == 1 || ranks.each(char{is_mappable(paths[0])})[0] != 0)) {
    Table table = read(runtime, paths[0], options);
    listed.describe(runtime, table, std::array{table.files[0].rows});
    return table;
  }

  const std::span own = own_paths(paths, ranks);
  ReadOptions each = options;
  each.ranks = &alone();
  each.shard = true;
  each.on_shape = [&, first = true](Shape shape) mutable {
    if (!std::exchange(first, false) || !options.on_shape) return;
    shape.rows *= multiple_of_first(own);
    options.on_shape(shape);
  };
  Table table{.name = paths[0]};
  std::vector<Table>& shards = table.shards;
  if (ranks.rank() == 0) shards.push_back(read(runtime, own[0], each));
  each.expected = columns_of_first(shards, ranks);
  each.expected->chosen = !options.columns.empty() || !options.ignore.empty() ||
                          (options.expected && options.expected->chosen);
  each.columns = each.ignore = {};
  each.later_shard = true;
  // A later file may have only numbers such as 1.250, which the first has shown how to read.
  const bool is_text = !shards.empty() && shards[0].text;
  each.decimal = ranks.each(is_text ? shards[0].text->decimal : options.decimal)[0];
  table.columns = each.expected->columns;
  table.file_columns = each.expected->file_columns;
  read_rest(runtime, own, each, paths[0], shards);

  each.precision = table.precision = options.precision != Precision::automatic
                                         ? options.precision
                                         : joint_precision(shards, table.columns.size(), ranks);
  std::vector<std::size_t> rows;
  for (std::size_t i = 0; i < shards.size(); ++i) {
    if (shards[i].precision != table.precision) shards[i] = read(runtime, own[i], each);
    rows.push_back(shards[i].file_rows);
  }
  join_rows(runtime, table);
  if (ranks.place(table.rows).all == 0)
    throw Error(listed.name + ": every row has a missing value");
  table.storage = joint_storage(shards, ranks);
  if (shards.size() == 1 && shards[0].storage == table.storage) {
    table.values = shards[0].values;
  } else {
    join_values(runtime, table);
  }
  table.files = {{table.name, ranks.place(table.file_rows).all}};
  listed.describe(runtime, table, ranks.join<std::size_t>(rows));
  table.first_file_row = ranks.place(table.file_rows).own.begin;
  return table;
}

}  // namespace coexec::table
