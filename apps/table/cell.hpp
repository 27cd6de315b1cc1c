// What one field of text is.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace coexec::table {

/// Tells one sign beside a number, such as % or €, from another. 0 is none.
constexpr std::uint32_t unit_of(std::string_view sign) {
  std::uint32_t code = 0;
  for (const char c : sign) code = code * 257 + static_cast<unsigned char>(c);
  return code;
}

struct Cell {
  enum Kind : std::uint8_t {
    unmarked,        ///< 12, or 1e-3: no decimal mark
    point,           ///< 1.5
    point_or_group,  ///< 1.234: the point may be a decimal mark or may group thousands
    comma,           ///< 1,5
    comma_or_group,  ///< 1,234
    grouped_point,   ///< 1,234.5 or 1,234,567: thousands are grouped, and the mark is a point
    grouped_comma,   ///< 1.234,5 or 1 234,5
    spaced,          ///< 612 345 678, which may be a telephone number
    dotted,          ///< 192.168.100.200, which may be an address
    infinite,
    list,  ///< Of numbers. To classify() it is a word.
    missing,
    word,
    kinds,
  };

  bool numeric() const { return kind < missing; }

  Kind kind = word;
  bool plain = true;  ///< As programs write numbers, perhaps with a decimal comma.
  std::uint32_t unit = 0;
  double value = 0;
};

/// In judging whether a column is one of numbers, so many with a unit count as one without: among
/// words, 50% is as likely to be another.
constexpr std::size_t units_to_a_number = 4;

/// A point or a comma that may be the decimal mark is, unless `decimal` is the other.
Cell classify(std::string_view field, char decimal = 0);

/// None unless it is only digits.
std::optional<std::size_t> count_in(std::string_view text);

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Whether a number's only mark, at `mark`, is where a separator of thousands would be.
inline bool may_group(const char* start, const char* mark, const char* end) {
  return end - mark == 4 && mark > start && mark - start <= 3 && *start != '0' &&
         is_digit(mark[1]) && is_digit(mark[2]) && is_digit(mark[3]);
}

}  // namespace coexec::table
