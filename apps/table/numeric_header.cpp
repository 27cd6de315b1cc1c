#include "apps/table/numeric_header.hpp"

#include <cmath>
#include <set>

namespace coexec::table {
namespace {

using RowsBelow = std::vector<const SampledRecord*>;

/// Of a record's numbers in some columns.
struct Traits {
  Traits(const SampledRecord& record, std::span<const std::size_t> columns) {
    std::vector<double> values;
    for (const std::size_t column : columns) {
      const Cell& cell = record.cells[column];
      if (!cell.numeric()) continue;
      whole = whole && cell.kind == Cell::unmarked;
      counts = counts && whole && cell.value == static_cast<double>(values.size());
      values.push_back(cell.value);
    }
    for (std::size_t i = 1; i < values.size(); ++i) {
      const double first = values[1] - values[0];
      const double step = values[i] - values[i - 1];
      in_order = in_order && step * first > 0;
      even = even && std::abs(step - first) <= 1e-6 * std::abs(first);
    }
  }

  bool in_order = true;
  bool even = true;
  bool counts = true;
  bool whole = true;
};

/// How far the value is outside the column's range, in widths of that.
double remoteness(double value, const RowsBelow& rows, std::size_t column) {
  double least = std::numeric_limits<double>::infinity();
  double greatest = -least;
  for (const SampledRecord* row : rows) {
    if (!row->cells[column].numeric()) continue;
    least = std::min(least, row->cells[column].value);
    greatest = std::max(greatest, row->cells[column].value);
  }
  return greatest > least ? std::max(least - value, value - greatest) / (greatest - least) : 0;
}

/// Such as `sample` above s1 and s2, or `label` above a few classes.
bool is_odd_word(const std::string& word, const RowsBelow& rows, std::size_t column) {
  const auto has_digit = [](std::string_view text) {
    return text.find_first_of("0123456789") != std::string_view::npos;
  };
  std::set<std::string_view> others;
  for (const SampledRecord* row : rows) others.insert(row->fields[column]);
  return !others.contains(word) && (2 * others.size() <= rows.size() ||
                                    (!has_digit(word) && std::ranges::all_of(others, has_digit)));
}

/// As a row's number does.
bool counts_on(double value, const RowsBelow& rows, std::size_t column) {
  return rows.size() > 2 && std::ranges::all_of(rows, [&](const SampledRecord* row) {
           return row->cells[column].value == ++value;
         });
}

RowsBelow rows_below(const Sample& sample, const SampledRecord& line) {
  RowsBelow rows;
  for (const SampledRecord& record : sample.records) {
    if (sample.is_row(record) && record.record.line > line.record.line) rows.push_back(&record);
  }
  return rows;
}

/// Those in which both the line and the table have numbers.
std::vector<std::size_t> number_columns(const Sample& sample, const SampledRecord& line) {
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < std::min(sample.columns, line.cells.size()); ++column) {
    if (line.cells[column].numeric() && sample.syntax.shape[column] == Content::numbers)
      columns.push_back(column);
  }
  return columns;
}

constexpr double remote_widths = 10;

bool mostly_beyond(double widths, const SampledRecord& line, const RowsBelow& rows,
                   std::span<const std::size_t> columns) {
  return 2 * std::ranges::count_if(columns,
                                   [&](std::size_t column) {
                                     return remoteness(line.cells[column].value, rows, column) >
                                            widths;
                                   }) >
         std::ssize(columns);
}

}  // namespace

bool is_remote(const Sample& sample, const SampledRecord& line) {
  return mostly_beyond(remote_widths, line, rows_below(sample, line), number_columns(sample, line));
}

Unlikeness unlikeness(const Sample& sample, std::size_t at) {
  const SampledRecord& line = sample.records[at];
  const RowsBelow rows = rows_below(sample, line);
  const std::vector<std::size_t> columns = number_columns(sample, line);
  if (columns.empty() || counts_on(line.cells[columns[0]].value, rows, columns[0])) return {};
  bool odd_word = false;
  for (std::size_t column = 0; column < sample.columns; ++column) {
    if (line.cells[column].kind == Cell::word)
      odd_word |= is_odd_word(line.fields[column], rows, column);
  }

  const Traits own(line, columns);
  std::vector<Traits> others;
  for (const SampledRecord* row : rows) others.emplace_back(*row, columns);
  const auto alone = [&](bool Traits::*trait) {
    return own.*trait && std::ranges::none_of(others, trait);
  };
  // pandas names a single column 0.
  if (columns.size() == 1) {
    const bool odd =
        own.counts && (alone(&Traits::whole) || remoteness(0, rows, columns[0]) > 0.05);
    return {odd && sample.columns == 1 ? static_cast<double>(rows.size() + 1) : 1, true};
  }
  // Any two numbers are in order and evenly spaced, and a pair is an outlier often enough.
  const bool several = columns.size() > 2;
  const std::array ways{odd_word,
                        mostly_beyond(1, line, rows, columns),
                        several && mostly_beyond(remote_widths, line, rows, columns),
                        several && alone(&Traits::whole),
                        alone(&Traits::in_order),
                        alone(&Traits::even),
                        alone(&Traits::counts) && (several || odd_word)};
  return {std::pow(rows.size() + 1, std::ranges::count(ways, true)), own.in_order, own.counts};
}

}  // namespace coexec::table
