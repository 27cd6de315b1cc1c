#include "apps/table/text.hpp"

#include <atomic>
#include <mutex>

#include "apps/table/binary.hpp"
#include "apps/table/cell_checks.hpp"
#include "apps/table/dropping.hpp"
#include "apps/table/suspicions.hpp"
#include "apps/table/text_file.hpp"

namespace coexec::table {
namespace {

[[noreturn]] void refuse_ragged(const TextFile& file, std::size_t row) {
  const Dialect& dialect = file.dialect;
  const Record record = file.record(row);
  refuse_nul(file.source.name, record, dialect.syntax.newline);
  const std::string place = file.source.name + " line " + std::to_string(record.line);
  if (trimmed(record.text).starts_with("...")) throw Error(place + ": \"...\" " + cut_short);
  Splitter splitter(dialect.syntax);
  const std::span fields = splitter.split(record);
  std::vector<std::string_view> cells;
  if (const auto field = fields.size() >= dialect.names.size()
                             ? file.unpacking.unpack(fields, cells)
                             : std::nullopt) {
    cells.clear();
    append_items(fields[*field], cells);
    throw Error(place + ", column " + Column{dialect.names[*field], *field + 1}.label() +
                ": its list has " + std::to_string(cells.size()) + " values, but the others have " +
                std::to_string(dialect.lists[*field].size) +
                ". Correct it, or leave the column out with --ignore.");
  }
  const bool by_quotes =
      Records(file.source.name, {}, dialect.syntax).has_shape({record.text, 0, true});
  throw Error(place + " has " + std::to_string(fields.size()) +
              (fields.size() == 1 ? " field" : " fields") + ", but the table has " +
              std::to_string(dialect.names.size()) + " columns" +
              (by_quotes                      ? ". Use --no-quotes if its quotes are only text."
               : record.text.starts_with('#') ? ". Use --comments if it is one."
                                              : ""));
}

/// Counts what is in the `surveyed` columns, and stores the `picks`, which are among them.
template <Real T>
class Parser {
 public:
  Parser(const TextFile& file, const Picks& surveyed, const Picks& picks)
      : file_(file), surveyed_(surveyed), picks_(picks), columns_(file.unpacking.names().size()) {}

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
    table.columns = file_.unpacking.describe(picks_);
    take_values<T>(runtime, table, values_, missing_);
    return statistics;
  }

 private:
  /// A row's cells.
  struct Row {
    std::vector<double> values;
    std::vector<Cell::Kind> kinds;
    std::vector<std::string_view> unpacked;
  };

  void parse(const TextFile::Piece& piece, TableStatistics& statistics) {
    Records records = file_.records(piece);
    Splitter splitter(file_.dialect.syntax);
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
      const bool plain = row >= next_try && read_plain(splitter.unwrapped(record.text), cells);
      if (!plain) {
        if (row >= next_try) next_try = row + rest;
        if (!read_cells(splitter.split(record), row, cells, statistics)) return;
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

  bool read_plain(std::string_view text, Row& cells) const {
    return !file_.unpacking.has_vectors() &&
           read_plain_numbers(text, file_.dialect.syntax.delimiter, cells.values, cells.kinds) &&
           (file_.decimal != ',' || std::ranges::count(cells.kinds, Cell::point_or_group) == 0);
  }

  /// False if the row is ragged.
  bool read_cells(std::span<const std::string_view> fields, std::size_t row, Row& cells,
                  TableStatistics& statistics) {
    const std::size_t width = file_.dialect.names.size();
    if (fields.size() < width ||
        !std::ranges::all_of(fields.subspan(width), &std::string_view::empty) ||
        file_.unpacking.unpack(fields, cells.unpacked)) {
      const std::lock_guard lock(mutex_);
      ragged_row_ = std::min<std::size_t>(ragged_row_, row);
      return false;
    }
    if (file_.unpacking.has_vectors()) fields = cells.unpacked;
    for (const std::size_t column : surveyed_) {
      const Cell cell = classify(fields[column], file_.decimal);
      if (cell.unit != 0) statistics[column].count_unit(cell.unit, file_.place.own.begin + row);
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
  std::erase_if(picks, [&](std::size_t column) {
    return file.dialect.syntax.shape[column] != Content::numbers ||
           file.dialect.declared_text[column];
  });
  constexpr std::size_t far_row = 19;
  if (file.place.all <= far_row) return picks;
  Splitter splitter(file.dialect.syntax);
  for (const bool front : {true, false}) {
    const auto end_value = [&](std::size_t row) {
      const auto& fields = splitter.split(file.record(row));
      return fields.empty() ? 0 : classify(front ? fields.front() : fields.back()).value;
    };
    if (end_value(far_row) - end_value(0) == far_row) {
      std::erase(picks, front ? 0 : file.dialect.names.size() - 1);
    }
  }
  return picks;
}

/// A list of words may have been cut short on purpose. Any other count must be right, or its line
/// may have been a row.
void check_declared_rows(const Runtime& runtime, const TextFile& file) {
  const Dialect& dialect = file.dialect;
  if (!dialect.declared_rows) return;
  const std::string line = std::to_string(dialect.first_line - 1);
  if (dialect.declared_rows == file.place.all) {
    return runtime.log(Severity::notice, file.source.name + ": took line " + line +
                                             " as the counts of rows and values");
  }
  const std::string claim = file.source.name + " line " + line + " counts " +
                            std::to_string(*dialect.declared_rows) + " rows, but there are " +
                            std::to_string(file.place.all);
  if (dialect.syntax.shape[0] != Content::text)
    throw Error(claim + ". Correct it, or start it with #.");
  runtime.log(Severity::notice, claim);
}

void explain(const Runtime& runtime, const TextFile& file) {
  const auto say = [&](Oddities::Kind kind, const std::string& text) {
    if (const std::size_t line = file.oddities.lines.at(kind); line != no_line)
      runtime.log(Severity::notice, file.source.name + ": line " + std::to_string(line) + text);
  };
  say(Oddities::emptied,
      " has only empty cells. Such lines are not rows, and are left out of the outputs.");
  say(Oddities::commented_row,
      " would be a row without its #. Such lines are comments, and are left out.");
  if (!file.dialect.declared_rows) {
    say(Oddities::hash_row,
        " starts with # but has a row's shape. Such lines are rows, unless --comments is given.");
  }
  say(Oddities::stray_quote,
      " has a quote that it does not close, and is a row as it stands. Such quotes are text, "
      "unless --quotes is given.");
  say(Oddities::merged_first,
      " has a quote that joins the lines down to " +
          std::to_string(file.oddities.lines[Oddities::merged_last]) +
          " into one row, though they look like several. Use --no-quotes if they are.");
}

}  // namespace

Table read_text(const Runtime& runtime, const Source& source, const ReadOptions& options) {
  const auto file = std::make_shared<TextFile>(
      TextFile{source, sniff(runtime, source, options), options.non_finite, options.decimal});
  std::vector<std::string>& names = file->dialect.names;
  const auto in_file = [&](const Column& column) {
    return std::ranges::count(names, column.name) > 0;
  };
  if (file->dialect.named_in_comment && options.expected &&
      std::ranges::none_of(options.expected->columns, in_file))
    std::ranges::fill(names, "");
  TextRequest asked = request_from_text(runtime, source.name, file->dialect, options);
  const Request& request = asked.request;
  file->unpacking = std::move(asked.unpacking);
  const std::size_t columns = file->unpacking.names().size();
  check_shape(source.name, 1, columns);
  index_rows(runtime, *file, *options.ranks);
  check_declared_rows(runtime, *file);
  options.announce(file->rows, request.picks.size(), options.precision == Precision::f32);
  // Every field takes a byte at least, so a file of short rows is refused before they are paid for.
  if (file->place.all * columns > source.bytes.size() + 1) {
    Table unused;
    Parser<float>(*file, {}, {}).run(runtime, unused);
  }

  Table table{.name = source.name,
              .precision = options.precision == Precision::f64 ? Precision::f64 : Precision::f32,
              .file_rows = file->rows,
              .file_columns = columns,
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
  file->decimal = check_cells(*file, statistics, verdict.picks, options);
  if (verdict.picks != guess || file->decimal != options.decimal) statistics = parse(verdict.picks);

  std::vector<Narrowing> narrowing;
  for (const std::size_t column : verdict.picks) narrowing.push_back(statistics[column].narrowing);
  if (settle_precision(table, narrowing, options.precision) != table.precision) {
    table.precision = Precision::f64;
    parse(verdict.picks);
  }
  if (options.precision == Precision::automatic) table.narrowing = narrowing;
  explain(runtime, *file);
  for (const std::string& notice : verdict.notices) runtime.log(Severity::notice, notice);
  const auto has_integers = [&](const Column& column) {
    const ColumnStatistics& found = statistics[column.number - 1];
    return found.counts[Cell::unmarked] == found.numbers();
  };
  if (!request.exact && options.ranks->rank() == 0) warn_of_columns(runtime, table, has_integers);
  if (options.ranks->size() == 1) warn_of_totals(runtime, table);
  return table;
}

}  // namespace coexec::table
