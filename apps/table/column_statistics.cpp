#include "apps/table/column_statistics.hpp"

#include <numeric>

#include "apps/table/text_file.hpp"

namespace coexec::table {
namespace {

struct Place {
  std::size_t row = ColumnStatistics::never;
  std::size_t column = 0;
  Cell::Kind kind = Cell::word;

  bool found() const { return row != ColumnStatistics::never; }
  auto operator<=>(const Place&) const = default;
};

Place first_of(const TableStatistics& statistics, const Picks& picks,
               std::initializer_list<Cell::Kind> kinds) {
  Place first;
  for (const std::size_t column : picks) {
    for (const Cell::Kind kind : kinds) {
      const Place place{statistics[column].first_row[kind], column, kind};
      if (place.found()) first = std::min(first, place);
    }
  }
  return first;
}

std::string quote(const TextFile& file, Place place) {
  constexpr std::size_t room = 40;
  Splitter splitter(file.dialect.delimiter);
  const Record record = file.record(place.row);
  const std::string_view text = splitter.split(record.text).at(place.column);
  if (text.find('\0') != std::string_view::npos)
    refuse_nul(file.source.name, record, file.dialect.newline);
  if (text.empty()) return "an empty cell";
  return '"' + std::string(text.substr(0, room)) + (text.size() > room ? "...\"" : "\"");
}

bool counts_up(const TextFile& file, const ColumnStatistics& found) {
  return file.place.all >= fewest_for_an_id && found.numbers() == file.place.all &&
         found.least_offset == found.greatest_offset &&
         found.least_offset == std::floor(found.least_offset);
}

}  // namespace

void ColumnStatistics::include(const ColumnStatistics& other) {
  for (std::size_t kind = 0; kind < Cell::kinds; ++kind) {
    counts[kind] += other.counts[kind];
    first_row[kind] = std::min(first_row[kind], other.first_row[kind]);
  }
  least_offset = std::min(least_offset, other.least_offset);
  greatest_offset = std::max(greatest_offset, other.greatest_offset);
  narrowing.include(other.narrowing);
}

std::size_t ColumnStatistics::numbers() const {
  return std::reduce(counts.begin(), counts.begin() + Cell::missing);
}

Verdict choose_columns(const TextFile& file, const TableStatistics& statistics,
                       const Request& request) {
  const std::vector<std::string>& names = file.dialect.names;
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
  Picks empty;
  std::size_t last = 0;
  for (const std::size_t column : request.picks) {
    const ColumnStatistics& found = statistics[column];
    const bool blank = found.counts[Cell::missing] == file.place.all;
    if (!blank) last = std::max(last, column);
    if (blank) {
      // A delimiter at the end of each line makes one that nobody meant.
      if (column + 1 < names.size() || !names[column].empty()) empty.push_back(column);
    } else {
      (found.numbers() < found.counts[Cell::word] ? text : verdict.picks).push_back(column);
    }
  }
  const auto note = [&](const Picks& columns, const std::string& what) {
    if (!columns.empty())
      verdict.notices.push_back(left_out(file.source.name, names, columns, what));
  };
  note(text, "text");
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

void check_cells(const TextFile& file, const TableStatistics& statistics, const Picks& picks,
                 const ReadOptions& options) {
  const auto refuse = [&](Place place, const std::string& why) {
    if (!place.found()) return;
    throw Error(file.source.name + " line " + std::to_string(file.line_of(place.row)) +
                ", column " + describe_columns(file.dialect.names, {place.column})[0].label() +
                ": " + quote(file, place) + " " + why);
  };
  const auto first = [&](std::initializer_list<Cell::Kind> kinds) {
    return first_of(statistics, picks, kinds);
  };
  refuse(first({Cell::word}),
         "is not a number. Correct it, or leave the column out with --ignore.");
  refuse(first({Cell::infinite}), "is not a finite number.");
  refuse(first({Cell::grouped}),
         "has thousands separators. Save the numbers without them, or leave the column out with "
         "--ignore.");

  const Place comma = first({Cell::comma, Cell::either});
  if (options.decimal == '.') refuse(comma, "has a comma, but the decimal mark is a point.");
  if (comma.found() || options.decimal == ',') {
    // Where commas are decimal marks, a point may group thousands.
    const Place point = first({Cell::point});
    refuse(options.decimal == ',' ? point : Place{},
           "has a point, but the decimal mark is a comma.");
    if (point.found()) {
      refuse(comma, "has a comma, but " + quote(file, point) + " on line " +
                        std::to_string(file.line_of(point.row)) +
                        " has a point. Use one decimal mark, and no thousands separators.");
    }
    if (options.decimal != ',' && !first({Cell::comma}).found()) {
      refuse(
          comma,
          "is ambiguous: its comma may be a decimal mark or may group thousands. Use --decimal ',' "
          "for the first, or save the numbers without separators.");
    }
  }
  if (!options.drop_missing) {
    refuse(first({Cell::missing}), "is not a number. " + options.if_missing);
  }
}

}  // namespace coexec::table
