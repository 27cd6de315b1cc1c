#include "apps/table/text_parser.hpp"

#include <atomic>
#include <mutex>

#include "apps/table/cell_checks.hpp"
#include "apps/table/dropping.hpp"
#include "apps/table/plain_row.hpp"
#include "apps/table/text_file.hpp"
#include "kernels/common/float_mode.hpp"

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

PlainRow plain_row_of(const TextFile& file) {
  const Syntax& syntax = file.dialect.syntax;
  PlainRow row{syntax.delimiter, file.decimal == ',' || !file.dialect.has_points,
               file.dialect.body.end()};
  if (syntax.quoting == Quoting::literals || std::ranges::count(syntax.shape, Content::text) == 0)
    return row;
  for (const Content content : syntax.shape) row.words.push_back(content == Content::text);
  return row;
}

/// Quicker than memcmp on a few bytes that were just written one by one.
bool differ(std::span<const Cell::Kind> a, std::span<const Cell::Kind> b) {
  std::uint8_t any = 0;
  for (std::size_t i = 0; i < a.size(); ++i) any |= a[i] ^ b[i];
  return any != 0;
}

template <Real T>
class Parser {
 public:
  Parser(const TextFile& file, const Picks& surveyed, const Picks& picks)
      : file_(file),
        surveyed_(surveyed),
        picks_(picks),
        columns_(file.unpacking.names().size()),
        plain_(plain_row_of(file)) {}

  TableStatistics run(const Runtime& runtime, Table& table) {
    values_ = allocate_values<T>(runtime, file_.rows, std::max<std::size_t>(1, picks_.size()));
    missing_ = runtime.allocate<std::uint8_t>(file_.rows);
    std::vector<TableStatistics> parts(runtime.workers());
    runtime.for_each(file_.pieces.size(), 1, in_standard_mode([&](const Chunk& piece) {
                       parts[piece.worker].resize(columns_);
                       parse(file_.pieces[piece.begin], parts[piece.worker]);
                     }));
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
    // The original may share a cache line with the cells that another worker writes.
    const Picks picks = picks_;
    // Rows are counted in runs whose cells are of the same kinds.
    std::vector<Cell::Kind> run_kinds;
    Range run{file_.place.own.begin + piece.first_row, file_.place.own.begin + piece.first_row};
    const auto end_run = [&] {
      if (run.empty()) return;
      for (const std::size_t column : surveyed_) statistics[column].count(run_kinds[column], run);
      run.begin = run.end;
    };
    // After a row that is not plain, the quick way is not tried for a while.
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
      if (run.empty() || differ(cells.kinds, run_kinds)) {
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
      T* out = values_.get() + row * picks.size();
      for (const std::size_t column : picks) *out++ = static_cast<T>(cells.values[column]);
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
           read_plain_row(text, plain_, cells.values, cells.kinds) &&
           (file_.decimal != ',' || std::ranges::count(cells.kinds, Cell::point_or_group) == 0);
  }

  /// False if the row is ragged.
  bool read_cells(std::span<const std::string_view> fields, std::size_t row, Row& cells,
                  TableStatistics& statistics) {
    if (!has_width(fields, file_.dialect.names.size()) ||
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
  PlainRow plain_;
  std::shared_ptr<T> values_;
  SharedArray<std::uint8_t> missing_;
  std::mutex mutex_;
  std::atomic<std::size_t> ragged_row_ = ColumnStatistics::never;
};

}  // namespace

TableStatistics parse_rows(const Runtime& runtime, const TextFile& file, const Picks& surveyed,
                           const Picks& picks, Table& table) {
  return table.precision == Precision::f32
             ? Parser<float>(file, surveyed, picks).run(runtime, table)
             : Parser<double>(file, surveyed, picks).run(runtime, table);
}

}  // namespace coexec::table
