#include "apps/table/columnar.hpp"

#include <malloc.h>

#include <atomic>
#include <mutex>
#include <utility>

#include "apps/table/columnar_columns.hpp"
#include "apps/table/dropping.hpp"
#include "apps/table/suspicions.hpp"

namespace coexec::table {
namespace {

using Run = ColumnarChoice::Run;

template <std::size_t bytes>
void spread_by(const char* from, std::size_t count, char* to, std::size_t step) {
  for (std::size_t i = 0; i < count; ++i) std::memcpy(to + i * step, from + i * bytes, bytes);
}

/// Copies adjacent values to places `step` bytes apart.
void spread(std::size_t bytes, const char* from, std::size_t count, char* to, std::size_t step) {
  if (step == bytes) return (void)std::memcpy(to, from, count * bytes);
  constexpr std::array by_size{spread_by<1>, spread_by<2>, spread_by<4>, spread_by<8>};
  by_size.at(std::countr_zero(bytes))(from, count, to, step);
}

/// The same, from one type to another that promote() has chosen.
void spread(Element given, const char* from, std::size_t count, Element wanted, char* to,
            std::size_t step) {
  if (given == wanted) return spread(wanted.bytes, from, count, to, step);
  const auto put = [&](const auto& values) {
    spread(wanted.bytes, reinterpret_cast<const char*>(values.data()), count, to, step);
  };
  const auto converted = [&]<class T>(T /*type*/) {
    std::vector<T> values(count);
    convert(given, from, given.bytes, values);
    return values;
  };
  if (!wanted.real()) return put(converted(std::int64_t{}));
  const std::vector<double> reals = converted(0.0);
  wanted.bytes == sizeof(double) ? put(reals) : put(std::vector<float>(reals.begin(), reals.end()));
}

class Gatherer {
 public:
  Gatherer(const Runtime& runtime, const ColumnarSource& file, const ColumnarChoice& choice,
           Range own, const ReadOptions& options)
      : runtime_(runtime),
        file_(file),
        element_(choice.element),
        runs_(choice.runs),
        own_(own),
        options_(options),
        row_bytes_(choice.columns.size() * element_.bytes) {
    std::ranges::sort(runs_, {}, &Run::field);
  }

  /// Returns the rows that have no null, and tells the table which those are.
  std::shared_ptr<char> run(Table& table) {
    verify_claims();
    values_ = allocate_values<char>(runtime_, own_.size(), row_bytes_);
    missing_ = runtime_.allocate<bool>(options_.drop_missing ? own_.size() : 0);
    runtime_.for_each(missing_.size(), step_bytes,
                      [&](Range some) { std::fill_n(&missing_[some.begin], some.size(), false); });
    for_tasks(runs_, true);
    table.rows = table.file_rows = own_.size();
    if (options_.drop_missing) drop_missing(table);
    return values_;
  }

 private:
  /// The first in the file is the one to report, whichever worker finds it.
  struct Flaw {
    auto operator<=>(const Flaw&) const = default;

    std::size_t row = std::numeric_limits<std::size_t>::max();
    std::size_t field = 0;
    std::string message;
  };

  /// A count in a footer costs nothing to forge. If the file would have to be compressed unusually
  /// well, the columns that decide the table's shape are read once before anything is allocated.
  void verify_claims() {
    constexpr std::size_t usual_compression = 32;
    if (own_.size() <= usual_compression * file_.source().bytes.size() / row_bytes_) return;
    std::vector<Run> deciding = runs_;
    std::erase_if(deciding, [&](const Run& run) { return run.width == 1 && run.first > 0; });
    for_tasks(deciding, false);
  }

  /// A task is a few columns of a run of parts. Each column that is being read holds a page or two.
  void for_tasks(std::span<const Run> runs, bool store) {
    const bool tight = runtime_.host_room() < (std::size_t{64} << 20) * runtime_.workers();
    const std::size_t together = tight ? 2 : 16;
    const std::size_t bands = (runs.size() + together - 1) / together;
    const std::vector<Range> stretches = cut_rows();
    const std::size_t tasks = stretches.size() * bands;
    runtime_.for_each(
        tasks, options_.on_one_worker ? tasks : tasks_in_turn(tasks), [&](Range some) {
          for (std::size_t task = some.begin; task < some.end; ++task) {
            const std::size_t first = task % bands * together;
            gather(stretches[task / bands],
                   runs.subspan(first, std::min(together, runs.size() - first)), store);
          }
        });
    if (!flaw_.message.empty()) throw Error(flaw_.message);
  }

  /// A record batch may have to be unpacked whole. For narrow values, few enough are at once that
  /// they take a small part of what the table does.
  std::size_t tasks_in_turn(std::size_t tasks) const {
    constexpr std::size_t parts_for_each_worker = 6;
    if (element_.storage() == Storage::native || file_.is_parquet()) return 1;
    const std::size_t workers = std::max<std::size_t>(1, file_.parts() / parts_for_each_worker);
    return workers >= runtime_.workers() ? 1 : (tasks + workers - 1) / workers;
  }

  /// At the ends of parts, and no more finely than is worth a task.
  std::vector<Range> cut_rows() const {
    const std::size_t least =
        std::min(4 * step_of(row_bytes_), own_.size() / 4 / runtime_.workers());
    std::vector<Range> stretches;
    std::size_t first = own_.begin;
    const std::shared_ptr<const ColumnarFile> file = file_.file();
    for (const Range part : file->parts) {
      const std::size_t end = std::min(part.end, own_.end);
      if (end > first && (end - first >= least || end == own_.end))
        stretches.push_back({std::exchange(first, end), end});
    }
    return stretches;
  }

  void gather(Range stretch, std::span<const Run> runs, bool store) {
    Picks fields;
    std::size_t bytes = 0;
    for (const Run& run : runs) {
      fields.push_back(run.field);
      bytes += run.width * element_.bytes;
    }
    // The rows that a batch writes to may be the pages of a file.
    bytes = std::max(bytes, row_bytes_ / 8);
    file_.scan(stretch, fields, bytes,
               [&](const ColumnarBatch& batch, std::size_t first, Range rows) {
                 for (std::size_t i = 0; i < runs.size(); ++i) {
                   if (file_.fields()[runs[i].field].kind == Field::absent) {
                     for (std::size_t row = rows.begin; row < rows.end; ++row)
                       lack(row, runs[i], "it has no value");
                     continue;
                   }
                   const Numbers numbers = batch.numbers(i);
                   (numbers.lists.empty() ? take_numbers(runs[i], numbers, first, rows, store)
                                          : take_lists(runs[i], numbers, first, rows, store));
                 }
                 const std::lock_guard lock(mutex_);
                 return rows.end <= flaw_.row;
               });
  }

  char* place_of(std::size_t row, const Run& run) const {
    return values_.get() + (row - own_.begin) * row_bytes_ + run.first * element_.bytes;
  }

  void take_numbers(const Run& run, const Numbers& numbers, std::size_t first, Range rows,
                    bool store) {
    const Element given = file_.fields()[run.field].element;
    for (std::size_t i = 0; numbers.valid_values.bits != nullptr && i < rows.size(); ++i) {
      if (!numbers.valid_values[first + i]) lack(rows.begin + i, run, "the value is null");
    }
    if (!store) return;
    spread(given, numbers.values + first * given.bytes, rows.size(), element_,
           place_of(rows.begin, run), row_bytes_);
  }

  void take_lists(const Run& run, const Numbers& numbers, std::size_t first, Range rows,
                  bool store) {
    const Element given = file_.fields()[run.field].element;
    for (std::size_t row = rows.begin, i = first; row < rows.end; ++row, ++i) {
      const Range list = numbers.lists[i];
      if (!numbers.valid_lists[i] || list.empty()) {
        lack(row, run, numbers.valid_lists[i] ? "the list is empty" : "the list is null");
        continue;
      }
      if (list.size() != run.width) {
        return refuse(row, run,
                      "the list has " + std::to_string(list.size()) +
                          " values, but the first has " + std::to_string(run.width) +
                          ". All must have the same length.");
      }
      for (std::size_t j = 0; numbers.valid_values.bits != nullptr && j < run.width; ++j) {
        if (numbers.valid_values[list.begin + j]) continue;
        lack(row, run, "value " + std::to_string(j) + " of the list is null");
        break;
      }
      if (!store) continue;
      spread(given, numbers.values + list.begin * given.bytes, run.width, element_,
             place_of(row, run), element_.bytes);
    }
  }

  void lack(std::size_t row, const Run& run, const std::string& what) {
    if (!options_.drop_missing) return refuse(row, run, what + ". " + options_.if_missing);
    if (missing_.size() > 0)
      std::atomic_ref(missing_[row - own_.begin]).store(true, std::memory_order_relaxed);
  }

  void refuse(std::size_t row, const Run& run, const std::string& why) {
    const std::lock_guard lock(mutex_);
    if (row <= flaw_.row)
      flaw_ = std::min(flaw_, {row, run.field, file_.locate(row, run.field) + ": " + why});
  }

  void drop_missing(Table& table) const {
    const auto whole = [&](std::size_t row) { return !missing_[row]; };
    const std::size_t count = count_rows(runtime_, table.rows, whole);
    if (count == table.rows) return;
    table.values = values_;
    keep_rows(runtime_, table, row_bytes_, count, whole, values_);
    table.values.reset();
  }

  const Runtime& runtime_;
  const ColumnarSource& file_;
  Element element_;
  std::vector<Run> runs_;
  Range own_;
  const ReadOptions& options_;
  std::size_t row_bytes_;
  std::shared_ptr<char> values_;
  SharedArray<bool> missing_;
  std::mutex mutex_;
  Flaw flaw_;
};

}  // namespace

Gathered gather_columnar(const Runtime& runtime, const Source& source, const ReadOptions& options) {
  const auto file = std::make_shared<ColumnarSource>(runtime, source);
  const ColumnarChoice choice = choose_fields(runtime, *file, options);
  const Range own = part_of(file->rows(), *options.ranks);
  const std::size_t dims = choice.columns.size();
  const Element element = choice.element;
  options.announce(own.size(), dims, element.real() && element.bytes <= sizeof(float));

  Gathered gathered{{.name = source.name,
                     .columns = choice.columns,
                     .file_columns = choice.file_columns,
                     .columnar = file,
                     .first_file_row = own.begin}};
  const std::shared_ptr<char> values =
      Gatherer(runtime, *file, choice, own, options).run(gathered.table);
  // The heap would keep what the pages were decoded in.
  options.shard ? file->close() : void(malloc_trim(0));
  const std::size_t rows = gathered.table.rows;
  gathered.layout = {element, rows, dims, 0, dims * element.bytes, element.bytes};
  gathered.values = {source.name, {}, {values.get(), rows * dims * element.bytes}, values, runtime};
  if (choice.named || choice.runs.size() < dims) return gathered;
  for (const Run& run : choice.runs)
    gathered.integers.push_back(!file->fields()[run.field].element.real());
  return gathered;
}

Table load_gathered(const Runtime& runtime, Gathered gathered, const ReadOptions& options) {
  Table table = std::move(gathered.table);
  const std::size_t file_rows = table.file_rows;
  const SharedArray<std::size_t> whole = std::exchange(table.kept, {});
  const Picks all = all_columns(table.columns.size());
  load_values(runtime, gathered.values, gathered.layout, all, options, table, true);
  table.file_rows = file_rows;
  if (table.kept.size() == 0) {
    table.kept = whole;
  } else if (whole.size() > 0) {
    runtime.for_each(table.rows, step_of(2 * sizeof(std::size_t)), [&](Range some) {
      for (std::size_t row = some.begin; row < some.end; ++row)
        table.kept[row] = whole[table.kept[row]];
    });
  }
  if (!gathered.integers.empty() && options.ranks->rank() == 0) {
    warn_of_columns(runtime, table, [&](const Column& column) {
      return gathered.integers[&column - table.columns.data()];
    });
  }
  return table;
}

}  // namespace coexec::table
