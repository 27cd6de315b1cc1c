#include "apps/table/column_statistics.hpp"

#include <numeric>

#include "apps/table/text_file.hpp"

namespace coexec::table {
namespace {

bool counts_up(const TextFile& file, const ColumnStatistics& found) {
  return file.place.all >= fewest_for_an_id && found.numbers() == file.place.all &&
         found.least_offset == found.greatest_offset &&
         found.least_offset == std::floor(found.least_offset);
}

void place_unit(std::array<ColumnStatistics::Unit, 2>& units, ColumnStatistics::Unit next) {
  if (next.unit == units[0].unit) {
    units[0].row = std::min(units[0].row, next.row);
    return;
  }
  if (next.row < units[0].row) std::swap(next, units[0]);
  if (next.row < units[1].row || units[1].unit == units[0].unit) units[1] = next;
}

}  // namespace

void ColumnStatistics::count_unit(std::uint32_t unit, std::size_t row) {
  place_unit(units, {unit, row});
  ++with_unit;
}

void ColumnStatistics::include(const ColumnStatistics& other) {
  for (std::size_t kind = 0; kind < Cell::kinds; ++kind) {
    counts[kind] += other.counts[kind];
    first_row[kind] = std::min(first_row[kind], other.first_row[kind]);
  }
  least_offset = std::min(least_offset, other.least_offset);
  greatest_offset = std::max(greatest_offset, other.greatest_offset);
  narrowing.include(other.narrowing);
  for (const Unit& unit : other.units) {
    if (unit.row != never) place_unit(units, unit);
  }
  with_unit += other.with_unit;
}

std::size_t ColumnStatistics::numbers() const {
  return std::reduce(counts.begin(), counts.begin() + Cell::missing);
}

Verdict choose_columns(const TextFile& file, const TableStatistics& statistics,
                       const Request& request) {
  const std::vector<std::string>& names = file.unpacking.names();
  if (request.exact) {
    Verdict verdict{request.picks};
    for (const std::size_t column : request.picks) {
      if (!request.matched || !names[column].empty() || !counts_up(file, statistics[column]))
        continue;
      verdict.notices.push_back(file.source.name + ": column " + std::to_string(column + 1) +
                                " counts up as a row id does, but is used as data: columns with no "
                                "names are matched by position");
    }
    return verdict;
  }
  Verdict verdict;
  Picks text;
  Picks lists;
  Picks classes;
  Picks empty;
  std::size_t last = 0;
  for (const std::size_t column : request.picks) {
    const ColumnStatistics& found = statistics[column];
    const bool blank = found.counts[Cell::missing] == file.place.all;
    if (!blank) last = std::max(last, column);
    if (blank) {
      // A delimiter at the end of each line makes one that nobody meant.
      if (column + 1 < names.size() || !names[column].empty()) empty.push_back(column);
    } else if (found.numbers() - found.with_unit + found.with_unit / units_to_a_number <
               found.counts[Cell::word]) {
      (file.dialect.lists[column].size > 0 ? lists : text).push_back(column);
    } else {
      (file.dialect.declared_text[column] ? classes : verdict.picks).push_back(column);
    }
  }
  const auto note = [&](const Picks& columns, const std::string& what) {
    if (!columns.empty())
      verdict.notices.push_back(left_out(file.source.name, names, columns, what));
  };
  note(text, "text");
  note(lists, "lists of numbers. Name them in --columns to use them");
  note(classes, "the file declares them as names or classes. Name them in --columns to use them");
  note(empty, "no values");
  if (verdict.picks.empty()) throw Error(file.source.name + " has no columns of numbers");

  for (const std::size_t column : {std::size_t{0}, last}) {
    if (counts_up(file, statistics[column]) && verdict.picks.size() > 1 &&
        std::erase(verdict.picks, column) > 0) {
      note({column}, as_a_row_id);
    }
  }
  return verdict;
}

}  // namespace coexec::table
