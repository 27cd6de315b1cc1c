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
      counts = counts && cell.value == static_cast<double>(values.size());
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

}  // namespace

Unlikeness unlikeness(const Sample& sample, std::size_t at) {
  const SampledRecord& line = sample.records[at];
  RowsBelow rows;
  for (const SampledRecord& record : std::span(sample.records).subspan(at + 1)) {
    if (sample.is_row(record)) rows.push_back(&record);
  }
  std::vector<std::size_t> columns;
  std::set<double> distinct;
  std::size_t far = 0;
  std::size_t very_far = 0;
  bool odd_word = false;
  for (std::size_t column = 0; column < sample.columns; ++column) {
    const Cell& cell = line.cells[column];
    if (cell.kind == Cell::word) odd_word |= is_odd_word(line.fields[column], rows, column);
    if (!cell.numeric() || sample.syntax.shape[column] != Content::numbers) continue;
    columns.push_back(column);
    distinct.insert(cell.value);
    const double widths = remoteness(cell.value, rows, column);
    far += widths > 1 ? 1 : 0;
    very_far += widths > 10 ? 1 : 0;
  }
  if (columns.size() < 2 || distinct.size() < columns.size()) return {};

  const Traits own(line, columns);
  std::vector<Traits> others;
  for (const SampledRecord* row : rows) others.emplace_back(*row, columns);
  const auto alone = [&](bool Traits::*trait) {
    return own.*trait && std::ranges::none_of(others, trait);
  };
  // Any two numbers are in order and evenly spaced, and a pair is an outlier often enough.
  const bool several = columns.size() > 2;
  const std::array ways{odd_word,
                        2 * far > columns.size(),
                        several && 2 * very_far > columns.size(),
                        several && alone(&Traits::whole),
                        alone(&Traits::in_order),
                        alone(&Traits::even),
                        alone(&Traits::counts) && (several || odd_word)};
  return {std::pow(rows.size() + 1, std::ranges::count(ways, true)), own.in_order, own.counts};
}

}  // namespace coexec::table
