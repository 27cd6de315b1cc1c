#include "apps/table/cell_checks.hpp"

#include "apps/table/text_file.hpp"

namespace coexec::table {
namespace {

using Kinds = std::initializer_list<Cell::Kind>;

struct Place {
  std::size_t row = ColumnStatistics::never;
  std::size_t column = 0;

  bool found() const { return row != ColumnStatistics::never; }
  auto operator<=>(const Place&) const = default;
};

class Checker {
 public:
  Checker(const TextFile& file, const TableStatistics& statistics, const Picks& picks)
      : file_(file), statistics_(statistics), picks_(picks) {}

  /// In the columns for which `among` holds.
  template <class Among>
  Place first(Kinds kinds, Among among) const {
    Place first;
    for (const std::size_t column : picks_) {
      for (const Cell::Kind kind : kinds) {
        const Place place{statistics_[column].first_row.at(kind), column};
        if (place.found() && among(statistics_[column])) first = std::min(first, place);
      }
    }
    return first;
  }
  Place first(Kinds kinds) const {
    return first(kinds, [](const ColumnStatistics&) { return true; });
  }

  std::string text(Place place) const {
    Splitter splitter(file_.dialect.syntax);
    const Record record = file_.record(place.row);
    const std::span fields = file_.fields_again(splitter, record);
    std::vector<std::string_view> cells(fields.begin(), fields.end());
    if (file_.unpacking.has_vectors()) file_.unpacking.unpack(fields, cells);
    const std::string_view cell = cells.at(place.column);
    if (cell.find('\0') != npos)
      refuse_nul(file_.source.name, record, file_.dialect.syntax.newline);
    return std::string(cell);
  }

  void refuse(Place place, const std::string& why) const {
    if (!place.found()) return;
    throw Error(file_.source.name + " line " + std::to_string(file_.line_of(place.row)) +
                ", column " + file_.unpacking.describe({place.column})[0].label() + ": " +
                quote(place) + " " + why);
  }

  void check_units() const {
    for (const std::size_t column : picks_) {
      const ColumnStatistics& found = statistics_[column];
      const auto [usual, other] = found.units;
      if (const Place place{other.row, column}; place.found())
        refuse(place, "has another unit than " + cite({usual.row, column}) +
                          ". Convert them to one, or leave the column out with --ignore.");
      if (usual.unit != unit_of("%") || found.with_unit == found.numbers()) continue;
      refuse({usual.row, column},
             "is a percentage, but other numbers in the column are not. Write them all alike, or "
             "leave the column out with --ignore.");
    }
  }

  char check_marks(char given) const {
    const Place point = first({Cell::point, Cell::grouped_point});
    const Place comma = first({Cell::comma, Cell::grouped_comma, Cell::dotted});
    if (given == '.')
      refuse(comma,
             "has a decimal comma, or points between thousands, but the decimal mark is a point.");
    if (given == ',')
      refuse(point,
             "has a decimal point, or commas between thousands, but the decimal mark is a comma.");
    if (given != 0) return given;

    refuse(first({Cell::spaced, Cell::dotted},
                 [](const ColumnStatistics& found) {
                   return found.counts[Cell::spaced] + found.counts[Cell::dotted] ==
                          found.numbers();
                 }),
           "may have thousands separators, or may not be a number. Use --decimal ',' for the "
           "first, or leave the column out with --ignore.");
    if (point.found() && comma.found()) refuse_both(comma, point, "");
    if (const char mark = mark_beside_groups(comma.found())) return mark;

    const Place some_point = first({Cell::point, Cell::point_or_group});
    const Place some_comma = first({Cell::comma, Cell::comma_or_group});
    if (some_point.found() && some_comma.found()) {
      refuse_both(some_comma, some_point,
                  point.found() ? ", or --decimal '.' if the commas group thousands"
                  : comma.found()
                      ? ", or --decimal ',' if the points group thousands"
                      : ", or say with --decimal which it is if the other groups thousands");
    }
    if (!comma.found()) {
      refuse(some_comma,
             "is ambiguous: its comma may be a decimal mark or may group thousands. Use --decimal "
             "',' for the first, or --decimal '.' for the second.");
    }
    if (!point.found()) {
      refuse(
          first({Cell::point_or_group}, [&](const auto& found) { return may_be_grouped(found); }),
          "is ambiguous: its point may be a decimal mark or may group thousands. Use --decimal "
          "'.' for the first, or --decimal ',' for the second.");
    }
    return 0;
  }

 private:
  static bool is_money(const ColumnStatistics& found) {
    return found.units[0].unit != 0 && found.units[0].unit != unit_of("%");
  }

  /// 0 unless a cell shows that thousands are grouped. Beside a sum of money with cents, any with
  /// three digits after a mark does, and so does a comma in a currency that is written with a
  /// point.
  char mark_beside_groups(bool has_decimal_comma) const {
    constexpr std::array with_point{unit_of("$"),  unit_of("US$"), unit_of("£"),
                                    unit_of("¥"),  unit_of("￥"),  unit_of("円"),
                                    unit_of("元"), unit_of("₹"),   unit_of("₩")};
    const auto money_with = [&](Cell::Kind mark) {
      return [=](const ColumnStatistics& found) {
        return is_money(found) && found.counts.at(mark) > 0;
      };
    };
    if (first({Cell::grouped_comma, Cell::dotted}).found() ||
        first({Cell::point_or_group}, money_with(Cell::comma)).found())
      return ',';
    const auto like_dollars = [&](const ColumnStatistics& found) {
      return money_with(Cell::point)(found) ||
             (!has_decimal_comma && std::ranges::count(with_point, found.units[0].unit) > 0);
    };
    return first({Cell::grouped_point}).found() ||
                   first({Cell::comma_or_group}, like_dollars).found()
               ? '.'
               : 0;
  }

  /// Of a column whose points all have three digits after them, which money's seldom do. A program
  /// that writes 987 for 987.000 also writes 12.04 for 12.040, so whole numbers beside them are
  /// suspect. Without the semicolons of a European sheet, a few may be chance, or codes such as -1.
  bool may_be_grouped(const ColumnStatistics& found) const {
    constexpr std::size_t beyond_chance = 8;
    const char delimiter = file_.dialect.syntax.delimiter;
    const std::size_t whole = found.counts[Cell::unmarked];
    if (is_money(found)) return true;
    if (whole == 0 || found.narrowing.magnitude() >= 1000) return false;
    if (delimiter == ';') return true;
    const bool many = found.counts[Cell::point_or_group] >= beyond_chance;
    const auto column = static_cast<std::size_t>(&found - statistics_.data());
    const bool large = classify(text({found.first_row[Cell::unmarked], column})).value >= 10;
    return large ? many || delimiter == '\t' : many && 4 * whole >= found.numbers();
  }

  void refuse_both(Place comma, Place point, const std::string& remedy) const {
    refuse(comma, "and " + cite(point) + " have different decimal marks. Use one decimal mark" +
                      remedy + ".");
  }

  std::string cite(Place place) const {
    return quote(place) + " on line " + std::to_string(file_.line_of(place.row));
  }

  std::string quote(Place place) const {
    constexpr std::size_t room = 40;
    const std::string cell = text(place);
    if (cell.empty()) return "an empty cell";
    return '"' + cell.substr(0, room) + (cell.size() > room ? "...\"" : "\"");
  }

  const TextFile& file_;
  const TableStatistics& statistics_;
  const Picks& picks_;
};

}  // namespace

char check_cells(const TextFile& file, const TableStatistics& statistics, const Picks& picks,
                 const ReadOptions& options) {
  const Checker checker(file, statistics, picks);
  if (const Place word = checker.first({Cell::word}); word.found()) {
    checker.refuse(word,
                   checker.text(word) == "..."
                       ? cut_short
                       : "is not a number. Correct it, or leave the column out with --ignore.");
  }
  checker.refuse(checker.first({Cell::infinite}), "is not a finite number.");
  checker.check_units();
  const char decimal = checker.check_marks(options.decimal);
  if (!options.drop_missing)
    checker.refuse(checker.first({Cell::missing}), "is not a number. " + options.if_missing);
  return decimal;
}

}  // namespace coexec::table
