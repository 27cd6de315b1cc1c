#include "apps/table/readings.hpp"

#include <ranges>
#include <tuple>

#include "apps/table/literals.hpp"

namespace coexec::table {
namespace {

auto rows_of(const Sample& sample) {
  return sample.records |
         std::views::filter([&](const SampledRecord& record) { return sample.is_row(record); });
}

template <class Test>
bool any_field(const Sample& sample, Test test) {
  return std::ranges::any_of(sample.records, [&](const SampledRecord& record) {
    return std::ranges::any_of(record.fields, test);
  });
}

/// Whether most of the first lines that have digits are in brackets.
bool rows_are_enclosed(const std::string& name, std::string_view text, Syntax syntax) {
  constexpr std::size_t enough = 50;
  syntax.quoting = Quoting::none;
  Records records(name, text, syntax);
  std::ptrdiff_t balance = 0;
  Record record;
  for (std::size_t seen = 0; seen < enough && records.next(record); ++seen) {
    if (record.text.find_first_of("0123456789") != npos)
      balance += inside_brackets(record.text) ? 1 : -1;
  }
  return balance > 0;
}

/// Quotes join lines unless each line is a row without that. Once quotes have been seen to protect
/// a delimiter or the end of a line, they are taken at their word.
Sample with_likely_quotes(const std::string& name, std::string_view text, Syntax syntax) {
  syntax.quoting = Quoting::within_lines;
  Sample by_lines = take_sample(name, text, syntax);
  const auto stray = [](const SampledRecord& record) { return record.record.stray_quote; };
  if (std::ranges::none_of(by_lines.records, stray)) {
    const bool in_use = any_field(
        by_lines, [&](const std::string& field) { return field.find(syntax.delimiter) != npos; });
    by_lines.syntax.quoting = in_use ? Quoting::across_lines : Quoting::unless_rows;
    return by_lines;
  }
  const auto fits = [&](const SampledRecord& record) {
    if (!by_lines.is_row(record)) return !stray(record);
    for (std::size_t column = 0; column < by_lines.columns; ++column) {
      if (by_lines.syntax.shape[column] != Content::text && record.cells[column].kind == Cell::word)
        return !stray(record) && &record == &*rows_of(by_lines).begin();
    }
    return true;
  };
  if (by_lines.uniform() && std::ranges::all_of(by_lines.records, fits)) {
    by_lines.syntax.quoting = Quoting::unless_rows;
    return take_sample(name, text, by_lines.syntax);
  }
  syntax.quoting = Quoting::across_lines;
  return take_sample(name, text, syntax);
}

/// Whether most rows have a number with punctuation stuck to it, such as `[1.5` or `2,`.
bool is_torn(const Sample& sample) {
  const auto is_scrap = [](std::string_view field) {
    const std::size_t first = std::min(field.size(), field.find_first_not_of("[({\""));
    const std::size_t end = std::max(first, field.find_last_not_of("])}\",;") + 1);
    return (first > 0) != (end < field.size()) &&
           classify(field.substr(first, end - first)).numeric();
  };
  std::ptrdiff_t balance = 0;
  for (const SampledRecord& row : rows_of(sample))
    balance += std::ranges::any_of(row.fields, is_scrap) ? 1 : -1;
  return balance > 0;
}

/// Whole cells first, then more numbers, then fewer words.
std::tuple<bool, std::size_t, std::ptrdiff_t> merit(const Sample& sample) {
  std::size_t numbers = 0;
  std::ptrdiff_t words = 0;
  for (const SampledRecord& row : rows_of(sample)) {
    numbers += row.numbers - std::ranges::count(row.cells, Cell::list, &Cell::kind);
    words += static_cast<std::ptrdiff_t>(row.words);
  }
  return {sample.columns > 0 && !is_torn(sample), numbers, -words};
}

/// Whether the line above the first row has a name for each of its fields.
bool is_headed(const Sample& sample) {
  const SampledRecord* first = &*rows_of(sample).begin();
  if (first == sample.records.data()) return false;
  const SampledRecord& above = *std::prev(first);
  return !above.comment && above.fields.size() == sample.columns && above.words > 1;
}

/// Numbers with spaces between them, as a part of a line that should be cut at spaces would be.
bool is_run(const std::string& field, char delimiter) {
  if (field.find_first_of(" \t") == npos || (delimiter != ',' && classify(field).numeric()))
    return false;
  std::vector<std::string_view> parts;
  split_literals(field, spaces, parts);
  return field.find_first_not_of("0123456789+-.,eE \t") == npos ||
         std::ranges::all_of(parts, [](std::string_view part) { return classify(part).numeric(); });
}

/// Whether tabs and spaces both separate fields, in the header and the first row alike.
bool mixes_white_space(const Sample& sample) {
  const SampledRecord& row = *rows_of(sample).begin();
  const auto words = [](const SampledRecord& record) {
    std::vector<std::string_view> parts;
    split_literals(record.record.text, spaces, parts);
    return parts.size();
  };
  return sample.syntax.delimiter == '\t' && words(row) == words(*std::prev(&row));
}

/// Whether this reading is plainly the right one: the header agrees with it, or it cuts every
/// record alike and leaves no field that is only numbers with spaces between them. Others may then
/// make more numbers, but out of addresses, telephone numbers or decimal commas.
bool settles(const Sample& sample) {
  if (rows_of(sample).empty() || is_torn(sample)) return false;
  const SampledRecord& row = *rows_of(sample).begin();
  // A tab at a line's end is only white space.
  const std::size_t filled =
      sample.columns - (sample.syntax.delimiter == '\t' && row.cells[0].kind == Cell::list
                            ? std::ranges::count(row.fields, "")
                            : 0);
  if (filled <= 1 || 2 * std::ranges::distance(rows_of(sample)) + 2 < std::ssize(sample.records))
    return false;
  if (is_headed(sample) && !mixes_white_space(sample)) return true;
  const auto is_a_run = [&](const std::string& field) {
    return is_run(field, sample.syntax.delimiter);
  };
  const auto first = std::ranges::find_if(sample.records, [](const SampledRecord& record) {
    return !record.comment && record.fields.size() > 1;
  });
  return std::all_of(first, sample.records.end(), [&](const SampledRecord& record) {
    return record.comment || (record.fields.size() == sample.columns &&
                              std::ranges::none_of(record.fields, is_a_run));
  });
}

/// As in `1,5 2,5`, and not in `+44 20 7946 0000,1` or `cat,0.5 0.25`.
bool has_decimal_commas(const Sample& spaced, char rival) {
  std::ptrdiff_t balance = 0;
  for (const SampledRecord& row : rows_of(spaced)) {
    for (std::size_t column = 0; column < spaced.columns; ++column) {
      const std::string& field = row.fields[column];
      const bool has_it = field.find(rival) != npos;
      if (has_it && (!row.cells[column].numeric() || (field[0] == '0' && field[1] != rival)))
        return false;
      balance += has_it ? 2 : row.cells[column].numeric() ? -1 : 0;
    }
  }
  return balance > 0;
}

/// Whether each line is one number such as $1,000.50 or 96 363,29, which `cut` would tear in two.
/// Throws if it may be either.
bool is_one_number_a_line(const std::string& name, const Sample& whole, const Sample& cut,
                          char decimal) {
  if (whole.columns != 1 || cut.columns <= 1 || rows_of(cut).empty() || is_headed(cut))
    return false;
  const auto first = std::ranges::find_if(whole.records, &SampledRecord::numbers);
  bool unit = false;
  bool groups = false;
  for (const SampledRecord& record : std::span(first, whole.records.end())) {
    if (record.comment) continue;
    const Cell& cell = record.cells.at(0);
    if (cell.kind == Cell::word || cell.kind == Cell::list) return false;
    unit = unit || cell.unit != 0;
    groups = groups || cell.kind == Cell::grouped_point || cell.kind == Cell::grouped_comma;
  }
  const bool named = first != whole.records.begin() && !std::prev(first)->comment;
  if (!unit && !(groups && (named || decimal != 0))) return false;
  if ((unit && groups) || decimal != 0 || !cut.uniform()) return true;
  const char delimiter = cut.syntax.delimiter;
  throw Error(name + " line " + std::to_string(first->record.line) + ": \"" + first->fields[0] +
              "\" may be one number or several. Use --delimiter tab for one, or --delimiter " +
              (delimiter == spaces ? "space" : std::string{'\'', delimiter, '\''}) +
              " for several.");
}

/// A spreadsheet makes these of rows in brackets.
void refuse_torn_lists(const std::string& name, const Sample& sample) {
  if (!is_torn(sample)) return;
  const SampledRecord& row = *rows_of(sample).begin();
  const auto opening = std::ranges::find_if(row.fields, [](const std::string& field) {
    return field.starts_with('[') && classify(field.substr(1)).numeric();
  });
  if (opening == row.fields.end()) return;
  throw Error(
      name + " line " + std::to_string(row.record.line) + ": \"" + *opening +
      "\" is a part of a list. Remove the brackets, or choose other columns with --columns.");
}

}  // namespace

Reading best_reading(const std::string& name, std::string_view text, char newline,
                     const ReadOptions& options) {
  Syntax syntax{.newline = newline, .comment = options.comments ? '#' : '\0'};
  syntax.enclosed = rows_are_enclosed(name, text, syntax);
  const std::string delimiters =
      options.delimiter != 0 ? std::string{options.delimiter} : std::string("\t;,| ");
  std::optional<Sample> best;
  std::optional<Sample> uncut;
  std::optional<Sample> rival;
  std::exception_ptr failure;
  for (const bool literals : {false, true}) {
    // Brackets protect delimiters only where they would otherwise be torn apart.
    if (literals ? best && std::get<0>(merit(*best)) : syntax.enclosed) continue;
    for (const char delimiter : delimiters) {
      if (best && settles(*best)) break;
      syntax.delimiter = delimiter;
      syntax.quoting = literals                  ? Quoting::literals
                       : options.quotes == false ? Quoting::none
                                                 : Quoting::across_lines;
      try {
        Sample sample = literals || options.quotes.has_value()
                            ? take_sample(name, text, syntax)
                            : with_likely_quotes(name, text, syntax);
        if (literals && !syntax.enclosed && !any_field(sample, [](const std::string& field) {
              return as_list(field).value_or(List()).bracketed;
            }))
          continue;
        if ((delimiter == ',' || delimiter == ';') && sample.columns > 1 && sample.uniform() &&
            !is_torn(sample))
          rival = sample;
        if (delimiter == '\t' && sample.columns == 1) uncut = sample;
        if (!best || merit(sample) > merit(*best)) best = std::move(sample);
      } catch (const Error&) {
        failure = std::current_exception();
      }
    }
  }
  if (failure && (!best || best->columns <= 1)) std::rethrow_exception(failure);
  if (options.columns.empty() && options.ignore.empty()) refuse_torn_lists(name, *best);
  if (uncut && is_one_number_a_line(name, *uncut, *best, options.decimal))
    return {std::move(*uncut)};
  if (best->syntax.delimiter != spaces || !rival || rows_of(*best).empty() || is_headed(*best))
    return {std::move(*best)};
  if (!best->uniform()) return {std::move(*rival)};
  const char other = rival->syntax.delimiter;
  if (!has_decimal_commas(*best, other)) {
    throw Error(name + " has the same fields on every line whether it is cut at spaces or at '" +
                other + "'. Use --delimiter space or --delimiter '" + other + "'.");
  }
  return {std::move(*best), other};
}

}  // namespace coexec::table
