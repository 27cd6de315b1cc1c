#include "apps/table/dialect.hpp"

#include <algorithm>
#include <map>

#include "apps/table/declarations.hpp"
#include "apps/table/numeric_header.hpp"
#include "apps/table/preamble.hpp"
#include "apps/table/readings.hpp"

namespace coexec::table {
namespace {

using SampledRows = std::span<const SampledRecord>;

/// As in 12,050 and 3,05: one number, which its comma has cut in two.
void refuse_cut_numbers(const std::string& name, SampledRows rows) {
  const auto padded = [](const std::string& field) { return field.size() > 1 && field[0] == '0'; };
  const bool could_be = std::ranges::all_of(rows, [&](const SampledRecord& row) {
    return row.cells.size() == 2 && row.cells[0].kind == Cell::unmarked &&
           row.cells[1].kind == Cell::unmarked && !padded(row.fields[0]);
  });
  const auto sign = std::ranges::find_if(
      rows, [&](const SampledRecord& row) { return padded(row.fields.back()); });
  if (!could_be || sign == rows.end()) return;
  throw Error(name + " line " + std::to_string(sign->record.line) + ": " + sign->fields[0] + "," +
              sign->fields[1] +
              " may be one number. Use --delimiter ',' for two columns, or --delimiter ';' "
              "--decimal ',' for decimal commas, "
              "or save the numbers without thousands separators.");
}

/// What more than half of the column's cells are, leaving out the empty ones.
List usual_list(const Sample& sample, SampledRows rows, std::size_t column) {
  std::map<std::size_t, std::size_t> sizes;
  std::size_t filled = 0;
  List usual;
  for (const SampledRecord& row : rows) {
    if (!sample.is_row(row) || row.cells[column].kind == Cell::missing) continue;
    ++filled;
    const std::optional<List> list =
        row.cells[column].kind >= Cell::list ? as_list(row.fields[column]) : std::nullopt;
    if (!list) continue;
    if (const std::size_t count = ++sizes[list->size]; count > sizes[usual.size])
      usual.size = list->size;
    usual.bracketed = usual.bracketed || list->bracketed;
    usual.real = usual.real || list->real;
  }
  usual.regular = 10 * sizes[usual.size] >= 9 * filled;
  return 2 * sizes[usual.size] > filled ? usual : List();
}

/// Of the sample's rows from `start` on, which are in `text`.
Dialect dialect_of(const Source& source, std::string_view text, const Sample& sample,
                   std::size_t start) {
  if (sample.columns > most_columns) {
    throw Error(source.name + " has more columns than the limit of " +
                std::to_string(most_columns));
  }
  if (sample.columns == 0 || start == sample.records.size()) {
    for (const SampledRecord& row : sample.records)
      refuse_nul(source.name, row.record, sample.syntax.newline);
    throw Error(source.name + " has no rows of numbers");
  }
  const SampledRows rows = std::span(sample.records).subspan(start);
  Dialect dialect{.syntax = sample.syntax,
                  .declared_text = std::vector<bool>(sample.columns),
                  .body = text.substr(rows[0].record.text.data() - text.data()),
                  .first_line = rows[0].record.line};
  for (std::size_t column = 0; column < sample.columns; ++column)
    dialect.lists.push_back(usual_list(sample, rows, column));
  dialect.has_points = std::ranges::any_of(rows, [&](const SampledRecord& row) {
    for (std::size_t column = 0; column < sample.columns && sample.is_row(row); ++column) {
      if (row.cells[column].kind == Cell::point && sample.syntax.shape[column] == Content::numbers)
        return true;
    }
    return false;
  });
  const auto breaks_count = [](const SampledRecord& row, const SampledRecord& next) {
    return row.cells.empty() || next.cells.empty() || next.cells[0].value != row.cells[0].value + 1;
  };
  dialect.numbered = std::ranges::adjacent_find(rows, breaks_count) == rows.end();
  return dialect;
}

Dialect as_declared(const Source& source, Declarations declared) {
  declared.syntax.shape.clear();
  const Sample sample =
      take_sample(source.name, declared.body, declared.syntax, declared.first_line);
  Dialect dialect = dialect_of(source, declared.body, sample, 0);
  // ARFF may end each row with its weight.
  if (sample.columns == declared.names.size() + 1 &&
      sample.records[0].fields.back().starts_with('{')) {
    declared.names.emplace_back("instance weight");
    declared.is_text.push_back(true);
    dialect.lists.back() = {};
  }
  if (sample.columns != declared.names.size()) {
    throw Error(source.name + " declares " + std::to_string(declared.names.size()) +
                " columns, but its rows have " + std::to_string(sample.columns));
  }
  dialect.body = declared.body;
  dialect.first_line = declared.first_line;
  dialect.names = std::move(declared.names);
  dialect.declared_text = std::move(declared.is_text);
  dialect.declared_rows = declared.rows;
  return dialect;
}

/// The body may start with rows whose first cell starts with #, which the sample took for comments.
void take_hashed_rows(const Source& source, const Sample& sample, const Preamble& preamble,
                      Dialect& dialect) {
  std::size_t last_heading = preamble.title_lines.empty() ? 0 : preamble.title_lines.back();
  if (preamble.header != nullptr)
    last_heading = std::max(last_heading, preamble.header->record.line);
  Records lines(source.name, {}, dialect.syntax);
  for (const SampledRecord& line : sample.hashed) {
    const Record& record = line.record;
    if (record.line >= dialect.first_line) return;
    if (record.line > last_heading && lines.is_hashed_row(record.text) &&
        !is_remote(sample, line)) {
      dialect.body = {record.text.begin(), dialect.body.end()};
      dialect.first_line = record.line;
    } else if (lines.has_shape(record) || lines.has_shape({record.text.substr(1)})) {
      dialect.oddities.note(Oddities::commented_row, record.line);
    }
  }
}

void explain(const Runtime& runtime, const std::string& name, const Reading& reading,
             const Preamble& preamble, const ReadOptions& options) {
  const auto say = [&](const std::string& text) {
    runtime.log(Severity::notice, name + ": " + text);
  };
  const auto line_of = [](const SampledRecord& record) {
    return std::to_string(record.record.line);
  };
  if (reading.rival != 0) {
    say(std::string("cut the lines at spaces, so commas are parts of numbers. Use --delimiter '") +
        reading.rival + "' if they are to be cut there.");
  }
  const SampledRecord* header = preamble.header;
  if (header != nullptr && !options.header.has_value() &&
      2 * std::ranges::count_if(
              header->fields, [](const std::string& field) { return classify(field).numeric(); }) >=
          static_cast<std::ptrdiff_t>(header->numbers + header->words))
    say("took the numbers on line " + line_of(*header) + " as a header (see --no-header)");
  const std::string first = line_of(reading.sample.records[preamble.start]);
  if (preamble.may_number)
    say("took line " + first + " as data. Use --header if it numbers the columns.");
  if (preamble.may_name) {
    say("took line " + first +
        " as data, though it is unlike the rows below. Use --header if it names the columns.");
  }
  std::string lines;
  for (const std::size_t line : preamble.title_lines)
    lines += (lines.empty() ? "" : ", ") + std::to_string(line);
  if (!lines.empty()) say("skipped the text on line " + lines);
}

}  // namespace

Dialect sniff(const Runtime& runtime, const Source& source, const ReadOptions& options) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  std::string_view text = source.bytes;
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  const char newline = newline_of(text);
  if (auto declared = arff_declarations(source.name, text, newline))
    return as_declared(source, std::move(*declared));
  refuse_other_formats(source.name, text, newline);
  if (options.columns.empty() && options.ignore.empty()) refuse_libsvm(source.name, text, newline);

  const Reading reading = best_reading(source.name, text, newline, options);
  const Sample& sample = reading.sample;
  if (auto declared = declared_counts(sample, text); declared && options.header != true)
    return as_declared(source, std::move(*declared));
  const Preamble preamble =
      sample.columns == 0 || sample.columns > most_columns
          ? Preamble()
          : read_preamble(source.name, sample, options.header,
                          options.expected ? std::span(options.expected->columns)
                                           : std::span<const Column>());
  Dialect dialect = dialect_of(source, text, sample, preamble.start);

  const SampledRecord* header = preamble.header;
  const SampledRecord& first = sample.records[preamble.start];
  const char delimiter = sample.syntax.delimiter;
  if (options.delimiter == 0 && header == nullptr && delimiter == ',')
    refuse_cut_numbers(source.name, std::span(sample.records).subspan(preamble.start));
  // Names with commas between them, above rows that only seem to have decimal commas.
  if (options.delimiter == 0 && header != nullptr && sample.columns == 1 && delimiter != ',' &&
      !header->comment && dialect.lists[0].size == 0 &&
      Splitter(Syntax()).split(header->record).size() > 1 &&
      first.record.text.find(',') != std::string_view::npos) {
    ReadOptions with_commas = options;
    with_commas.delimiter = ',';
    return sniff(runtime, source, with_commas);
  }

  if (header != nullptr) dialect.names = header->fields;
  dialect.named_in_comment = header != nullptr && header->comment;
  const bool unnamed_first =
      dialect.names.size() + 1 == sample.columns && !first.fields.back().empty();
  if (unnamed_first) dialect.names.emplace(dialect.names.begin());
  dialect.names.resize(sample.columns);
  take_hashed_rows(source, sample, preamble, dialect);
  explain(runtime, source.name, reading, preamble, options);
  return dialect;
}

}  // namespace coexec::table
