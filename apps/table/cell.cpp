#include "apps/table/cell.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace coexec::table {
namespace {

bool parse(std::string_view text, char mark, double& value) {
  const char* end = text.data() + text.size();
  const auto result = fast_float::from_chars_advanced(
      text.data(), end, value, fast_float::parse_options(fast_float::chars_format::general, mark));
  return result.ptr == end && result.ec != std::errc::invalid_argument;
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Digits in threes after a first group, then perhaps decimals after the other mark.
bool in_thousands(std::string_view text) {
  const std::size_t head = text.find_first_not_of("0123456789");
  if (head == 0 || head > 3 || text[0] == '0') return false;
  text.remove_prefix(head);
  // The last three are a typographer's apostrophe, and the spaces that do not break.
  static constexpr std::array<std::string_view, 7> marks{
      ",", ".", "'", " ", "\xe2\x80\x99", "\xc2\xa0", "\xe2\x80\xaf"};
  const auto* mark = std::ranges::find_if(marks, [&](auto each) { return text.starts_with(each); });
  if (mark == marks.end()) return false;
  const std::size_t whole = text.size();
  const std::size_t group = mark->size() + 3;
  while (text.size() >= group && text.starts_with(*mark) &&
         std::ranges::all_of(text.substr(mark->size(), 3), is_digit)) {
    text.remove_prefix(group);
  }
  return text.empty() ||
         (text.size() < whole && !text.starts_with(*mark) && (text[0] == '.' || text[0] == ',') &&
          std::ranges::all_of(text.substr(1), is_digit));
}

}  // namespace

Cell classify(std::string_view field) {
  static constexpr std::array<std::string_view, 12> blanks{
      "NA", "N/A", "n/a", "na", "#N/A", "<NA>", "null", "NULL", "None", "?", "\\N", "."};
  if (field.empty()) return {Cell::missing};
  if (field.size() > 1 && field[0] == '+' && field[1] != '-') field.remove_prefix(1);
  const std::string_view digits = field.substr(field[0] == '-' ? 1 : 0);

  Cell cell;
  if (parse(field, '.', cell.value)) {
    const auto* mark = std::ranges::find_if_not(digits, is_digit);
    cell.kind = mark != digits.end() && *mark == '.' ? Cell::point : Cell::unmarked;
  } else if (!digits.starts_with(',') && !field.ends_with(',') && parse(field, ',', cell.value)) {
    cell.kind = in_thousands(digits) ? Cell::either : Cell::comma;
  } else if (!digits.empty() && in_thousands(digits)) {
    return {Cell::grouped};
  } else {
    return {std::ranges::count(blanks, field) > 0 ? Cell::missing : Cell::word};
  }
  if (!std::isfinite(cell.value))
    cell.kind = std::isnan(cell.value) ? Cell::missing : Cell::infinite;
  return cell;
}

[[gnu::flatten]] bool read_plain_numbers(std::string_view record, char delimiter,
                                         std::span<double> values, std::span<Cell::Kind> kinds) {
  if (record.ends_with('\r')) record.remove_suffix(1);
  const char* at = record.data();
  const char* end = at + record.size();
  for (std::size_t column = 0; column < values.size(); ++column) {
    if (column > 0 && (at == end || *at++ != delimiter)) return false;
    while (at != end && *at == ' ') ++at;
    if (at == end) return false;
    // Signs come at random, so they are taken off here, and the compiler kept from branching on
    // them.
    std::uint64_t negative = *at == '-' ? 1 : 0;
    asm("" : "+r"(negative));
    at += negative;
    double size = 0;
    const auto [stop, error] = fast_float::from_chars(at, end, size);
    if (error != std::errc() || !std::isfinite(size) || *at == '-') return false;
    values[column] = std::bit_cast<double>(std::bit_cast<std::uint64_t>(size) | negative << 63);
    while (at != stop && is_digit(*at)) ++at;
    kinds[column] = at != stop && *at == '.' ? Cell::point : Cell::unmarked;
    at = stop;
  }
  while (at != end && *at == ' ') ++at;
  return at == end;
}

}  // namespace coexec::table
