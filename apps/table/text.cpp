#include "apps/table/text.hpp"

#include <atomic>
#include <mutex>

#include "apps/table/column_statistics.hpp"
#include "apps/table/dropping.hpp"
#include "apps/table/suspicions.hpp"
#include "apps/table/text_file.hpp"

namespace coexec::table {
namespace {

[[noreturn]] void refuse_ragged(const TextFile& file, std::size_t row) {
  const Record record = file.record(row);
  refuse_nul(file.source.name, record, file.dialect.newline);
  const std::size_t fields = Splitter(file.dialect.delimiter).split(record.text).size();
  throw Error(file.source.name + " line " + std::to_string(record.line) + " has " +
              std::to_string(fields) + (fields == 1 ? " field" : " fields") +
              ", but the table has " + std::to_string(file.dialect.names.size()) + " columns");
}

/// Counts what is in the `surveyed` columns, and stores the `picks`, which are among them.
template <Real T>
class Parser {
 public:
  Parser(const TextFile& file, const Picks& surveyed, const Picks& picks)
      : file_(file), surveyed_(surveyed), picks_(picks), columns_(file.dialect.names.size()) {}

  TableStatistics run(const Runtime& runtime, Table& table) {
    values_ = allocate_values<T>(runtime, file_.rows, std::max<std::size_t>(1, picks_.size()));
    missing_ = runtime.allocate<std::uint8_t>(file_.rows);
    std::vector<TableStatistics> parts(runtime.workers());
    runtime.for_each(file_.pieces.size(), 1, [&](const Chunk& piece) {
      parts[piece.worker].resize(columns_);
      parse(file_.pieces[piece.begin], parts[piece.worker]);
    });
    if (ragged_row_ < file_.rows) refuse_ragged(file_, file_.place.own.begin + ragged_row_);

    TableStatistics statistics(columns_);
    for (const TableStatistics& part : parts) {
      for (std::size_t column = 0; column < part.size(); ++column)
        statistics[column].include(part[column]);
    }
    table.columns = describe_columns(file_.dialect.names, picks_);
    take_values<T>(runtime, table, values_, missing_);
    return statistics;
  }

 private:
  /// A row's cells.
  struct Row {
    std::vector<double> values;
    std::vector<Cell::Kind> kinds;
  };

  void parse(const TextFile::Piece& piece, TableStatistics& statistics) {
    Records records = file_.records(piece);
    Splitter splitter(file_.dialect.delimiter);
    Row cells{std::vector<double>(columns_), std::vector<Cell::Kind>(columns_)};
    RowNarrowing narrowing(columns_);
    // Rows are counted in runs whose cells are of the same kinds.
    std::vector<Cell::Kind> run_kinds;
    Range run{file_.place.own.begin + piece.first_row, file_.place.own.begin + piece.first_row};
    const auto end_run = [&] {
      if (run.empty()) return;
      for (const std::size_t column : surveyed_) statistics[column].count(run_kinds[column], run);
      run.begin = run.end;
    };
    // After a row that is not all plain numbers, the quick way is not tried for a while.
    constexpr std::size_t rest = 64;
    std::size_t next_try = 0;
    Record record;
    // A file that has changed may have more rows than were counted.
    for (std::size_t row = piece.first_row;
         row < file_.rows && row < ragged_row_ && records.next(record); ++row, ++run.end) {
      const bool plain = row >= next_try && read_plain_numbers(record.text, file_.dialect.delimiter,
                                                               cells.values, cells.kinds);
      if (!plain) {
        if (row >= next_try) next_try = row + rest;
        if (!read_cells(splitter.split(record.text), row, cells)) return;
      }
      if (run.empty() || std::memcmp(cells.kinds.data(), run_kinds.data(), columns_) != 0) {
        end_run();
        run_kinds = cells.kinds;
      }
      // The last column may be the empty one after a final delimiter.
      for (const std::size_t column :
           {std::size_t{0}, columns_ - std::min<std::size_t>(columns_, 2), columns_ - 1}) {
        statistics[column].count_offset(cells.values[column], run.end);
      }
      const auto is_missing = [&](std::size_t column) {
        return cells.kinds[column] == Cell::missing;
      };
      missing_[row] = !plain && std::ranges::any_of(picks_, is_missing) ? 1 : 0;
      if (missing_[row] != 0) continue;
      T* out = values_.get() + row * picks_.size();
      for (const std::size_t column : picks_) *out++ = static_cast<T>(cells.values[column]);
      if (!plain)
        std::ranges::replace_if(
            cells.values, [](double x) { return std::isinf(x); }, std::nan(""));
      narrowing.include(cells.values.data());
    }
    end_run();
    for (const std::size_t column : picks_) statistics[column].narrowing.include(narrowing[column]);
  }

  /// False if the row is ragged.
  bool read_cells(std::span<const std::string_view> fields, std::size_t row, Row& cells) {
    if (fields.size() < columns_ ||
        !std::ranges::all_of(fields.subspan(columns_), &std::string_view::empty)) {
      const std::lock_guard lock(mutex_);
      ragged_row_ = std::min<std::size_t>(ragged_row_, row);
      return false;
    }
    for (const std::size_t column : surveyed_) {
      const Cell cell = classify(fields[column]);
      cells.values[column] = cell.value;
      cells.kinds[column] =
          file_.non_finite && !std::isfinite(cell.value) ? Cell::unmarked : cell.kind;
    }
    return true;
  }

  const TextFile& file_;
  const Picks& surveyed_;
  const Picks& picks_;
  std::size_t columns_;
  std::shared_ptr<T> values_;
  SharedArray<std::uint8_t> missing_;
  std::mutex mutex_;
  std::atomic<std::size_t> ragged_row_ = ColumnStatistics::never;
};

/// What the first rows suggest, so that one parse is usually enough.
Picks guess_columns(const TextFile& file, const Request& request) {
  if (request.exact) return request.picks;
  Picks picks = request.picks;
  std::erase_if(picks, [&](std::size_t column) { return !file.dialect.looks_numeric[column]; });
  constexpr std::size_t far_row = 19;
  if (file.place.all <= far_row) return picks;
  Splitter splitter(file.dialect.delimiter);
  for (const bool front : {true, false}) {
    const auto end_value = [&](std::size_t row) {
      const auto& fields = splitter.split(file.record(row).text);
      return fields.empty() ? 0 : classify(front ? fields.front() : fields.back()).value;
    };
    if (end_value(far_row) - end_value(0) == far_row) {
      std::erase(picks, front ? 0 : file.dialect.names.size() - 1);
    }
  }
  return picks;
}

}  // namespace

Table read_text(const Runtime& runtime, const Source& source, const ReadOptions& options) {
  const auto file = std::make_shared<TextFile>(
      TextFile{source, sniff(runtime, source, options), options.non_finite});
  std::vector<std::string>& names = file->dialect.names;
  const auto in_file = [&](const Column& column) {
    return std::ranges::count(names, column.name) > 0;
  };
  if (file->dialect.named_in_comment && options.expected &&
      std::ranges::none_of(options.expected->columns, in_file))
    std::ranges::fill(names, "");
  const Request request = requested_columns(source.name, names, options);
  index_rows(runtime, *file, *options.ranks);
  options.announce(file->rows, request.picks.size(), options.precision == Precision::f32);
  // Every field takes a byte at least, so a file of short rows is refused before they are paid for.
  if (file->place.all * names.size() > source.bytes.size() + 1) {
    Table unused;
    Parser<float>(*file, {}, {}).run(runtime, unused);
  }

  Table table{.name = source.name,
              .precision = options.precision == Precision::f64 ? Precision::f64 : Precision::f32,
              .file_rows = file->rows,
              .file_columns = names.size(),
              .text = file,
              .first_file_row = file->place.own.begin};
  const auto parse = [&](const Picks& picks) {
    table.values.reset();
    table.kept = {};
    TableStatistics statistics =
        table.precision == Precision::f32
            ? Parser<float>(*file, request.picks, picks).run(runtime, table)
            : Parser<double>(*file, request.picks, picks).run(runtime, table);
    options.ranks->combine(statistics);
    return statistics;
  };
  const Picks guess = guess_columns(*file, request);
  TableStatistics statistics = parse(guess);
  const Verdict verdict = choose_columns(*file, statistics, request);
  check_cells(*file, statistics, verdict.picks, options);
  if (verdict.picks != guess) statistics = parse(verdict.picks);

  std::vector<Narrowing> narrowing;
  for (const std::size_t column : verdict.picks) narrowing.push_back(statistics[column].narrowing);
  if (settle_precision(table, narrowing, options.precision) != table.precision) {
    table.precision = Precision::f64;
    parse(verdict.picks);
  }
  if (options.precision == Precision::automatic) table.narrowing = narrowing;
  if (file->emptied_line != no_line) {
    runtime.log(
        Severity::notice,
        source.name + ": line " + std::to_string(file->emptied_line) +
            " has only empty cells. Such lines are not rows, and are left out of the outputs.");
  }
  for (const std::string& notice : verdict.notices) runtime.log(Severity::notice, notice);
  const auto has_integers = [&](const Column& column) {
    const ColumnStatistics& found = statistics[column.number - 1];
    return found.counts[Cell::unmarked] == found.numbers();
  };
  if (!request.exact && options.ranks->rank() == 0) warn_of_ids(runtime, table, has_integers);
  if (options.ranks->size() == 1) warn_of_totals(runtime, table);
  return table;
}

}  // namespace coexec::table
