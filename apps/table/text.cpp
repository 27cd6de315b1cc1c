#include "apps/table/text.hpp"

#include "apps/table/binary.hpp"
#include "apps/table/cell_checks.hpp"
#include "apps/table/suspicions.hpp"
#include "apps/table/text_file.hpp"
#include "apps/table/text_parser.hpp"

namespace coexec::table {
namespace {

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
    parse_rows(runtime, *file, {}, {}, unused);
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
    TableStatistics statistics = parse_rows(runtime, *file, request.picks, picks, table);
    options.ranks->combine(statistics);
    return statistics;
  };
  const Picks guess = guess_columns(*file, request);
  TableStatistics statistics = parse(guess);
  const Verdict verdict = choose_columns(*file, statistics, request);
  file->decimal = check_cells(*file, statistics, verdict.picks, options);
  const auto misread = [&](std::size_t column) {
    const Cell::Kind grouping = file->decimal == ',' ? Cell::point_or_group : Cell::comma_or_group;
    return file->decimal != options.decimal && statistics[column].counts.at(grouping) > 0;
  };
  if (verdict.picks != guess || std::ranges::any_of(verdict.picks, misread))
    statistics = parse(verdict.picks);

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
