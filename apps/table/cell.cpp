#include "apps/table/cell.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <string>

namespace coexec::table {
namespace {

using Spellings = std::initializer_list<std::string_view>;

bool parse(std::string_view text, char mark, double& value) {
  const char* end = text.data() + text.size();
  const auto result = fast_float::from_chars_advanced(
      text.data(), end, value, fast_float::parse_options(fast_float::chars_format::general, mark));
  return result.ptr == end && result.ec != std::errc::invalid_argument;
}

std::optional<Cell> plain_number(std::string_view field, char decimal) {
  if (field.size() > 1 && field[0] == '+' && field[1] != '-') field.remove_prefix(1);
  const std::string_view digits = field.substr(field[0] == '-' ? 1 : 0);
  const auto* mark = std::ranges::find_if_not(digits, is_digit);
  const bool doubtful = may_group(digits.begin(), mark, digits.end());
  Cell cell;
  if (parse(field, '.', cell.value)) {
    const bool marked = mark != digits.end() && *mark == '.';
    cell.kind = !marked ? Cell::unmarked : doubtful ? Cell::point_or_group : Cell::point;
  } else if (!digits.starts_with(',') && !field.ends_with(',') && parse(field, ',', cell.value)) {
    cell.kind = doubtful ? Cell::comma_or_group : Cell::comma;
  } else {
    return std::nullopt;
  }
  if (doubtful && cell.kind != Cell::unmarked && decimal != 0 && *mark != decimal)
    cell.value = std::round(cell.value * 1000);
  return cell;
}

/// Takes the first of `spellings` that the text starts with, and returns it.
std::string_view take_front(std::string_view& text, Spellings spellings) {
  for (const std::string_view spelling : spellings) {
    if (!text.starts_with(spelling)) continue;
    text.remove_prefix(spelling.size());
    return spelling;
  }
  return {};
}

/// With those that do not break, and a thin one.
std::string_view take_space(std::string_view& text) {
  return take_front(text, {" ", "\u00a0", "\u202f", "\u2009"});
}

/// Typeset text has a minus sign or a dash for a hyphen.
bool take_minus(std::string_view& text) { return !take_front(text, {"-", "−", "–"}).empty(); }

/// Takes a currency's sign, and the capitals that say whose dollar it is.
std::uint32_t take_currency(std::string_view& text) {
  const std::string_view whole = text;
  const std::size_t capitals = text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
  if (capitals <= 2 && text[capitals] == '$') {
    text.remove_prefix(capitals + 1);
  } else if (text.size() >= 3 && text.substr(0, 3) >= "₠" && text.substr(0, 3) <= "₿") {
    text.remove_prefix(3);
  } else {
    take_front(text, {"£", "¥", "￥", "¢", "฿", "元", "円", "zł", "Kč", "kr"});
  }
  return unit_of(whole.substr(0, whole.size() - text.size()));
}

/// Takes digits in threes after a first group, or in twos and a last three as in India, and any
/// decimals after them. `spelling` becomes the number as a program would write it.
std::optional<Cell::Kind> take_groups(std::string_view& text, std::string& spelling) {
  const auto digits = [](std::string_view rest) {
    return rest.substr(0, rest.find_first_not_of("0123456789"));
  };
  spelling = digits(text);
  if (spelling.empty() || spelling.size() > 3 || spelling[0] == '0') return std::nullopt;
  std::string_view rest = text.substr(spelling.size());
  std::string_view after = rest;
  std::string_view separator = take_space(after);
  if (separator.empty()) separator = take_front(after, {",", ".", "'", "’"});
  const bool lakhs = separator == "," && spelling.size() <= 2 && digits(after).size() == 2;
  std::size_t groups = 0;
  std::size_t last = 0;
  while (!separator.empty() && rest.starts_with(separator)) {
    const std::string_view group = digits(rest.substr(separator.size()));
    if (lakhs ? last == 3 || group.size() < 2 || group.size() > 3 : group.size() != 3) break;
    spelling += group;
    rest.remove_prefix(separator.size() + group.size());
    last = group.size();
    ++groups;
  }
  if (last != 3) return std::nullopt;

  Cell::Kind kind = separator == ","   ? Cell::grouped_point
                    : separator == "." ? Cell::dotted
                    : separator == " " ? Cell::spaced
                                       : Cell::unmarked;
  if ((rest.starts_with('.') || rest.starts_with(',')) && !rest.starts_with(separator)) {
    kind = rest[0] == '.' ? Cell::grouped_point : Cell::grouped_comma;
    const std::string_view decimals = digits(rest.substr(1));
    spelling.append(".").append(decimals);
    rest.remove_prefix(1 + decimals.size());
  } else if (groups == 1 && (separator == "," || separator == ".")) {
    return std::nullopt;
  }
  text = rest;
  return kind;
}

/// Takes digits, a mark and an exponent. Fortran's exponent has a D, and a mark or a sign that
/// tells it from a code such as 2D6.
std::string take_ungrouped(std::string_view& text) {
  const auto take_while = [&](const char* characters) {
    const std::string_view run = text.substr(0, text.find_first_not_of(characters));
    text.remove_prefix(run.size());
    return std::string(run);
  };
  std::string spelling = take_while("0123456789.,");
  const std::string_view letter = take_front(text, {"e", "E", "d", "D"});
  if (letter.empty()) return spelling;
  const std::string_view sign = take_minus(text) ? "-" : take_front(text, {"+"});
  if ((letter == "d" || letter == "D") && sign.empty() &&
      spelling.find_first_of(".,") == std::string_view::npos)
    return {};
  return spelling.append("e").append(sign).append(take_while("0123456789"));
}

/// By moving the decimal point, so that 7% has the bits of 0.07.
double hundredth(double value) {
  std::array<char, 32> text{};
  const auto [end, error] =
      std::to_chars(text.begin(), text.end(), value, std::chars_format::scientific);
  char* letter = std::find(text.begin(), end, 'e');
  if (letter == end) return value;
  const int exponent = std::stoi(std::string(letter + 1, end));
  parse({text.begin(), std::to_chars(letter + 1, text.end(), exponent - 2).ptr}, '.', value);
  return value;
}

/// Rules out most text at a glance.
bool may_be_dressed(std::string_view field) {
  const bool letter = (field[0] | 0x20) >= 'a' && (field[0] | 0x20) <= 'z';
  return !letter || field.substr(0, 3).find('$') != std::string_view::npos ||
         field.starts_with("kr");
}

/// As people, spreadsheets and Fortran write them. Accountants put a loss in parentheses, and
/// write $- for zero.
std::optional<Cell> dressed_number(std::string_view text, char decimal) {
  bool negative = take_minus(text);
  if (!negative) take_front(text, {"+"});
  bool loss = !take_front(text, {"("}).empty();
  std::uint32_t unit = take_currency(text);
  if (unit != 0) {
    while (!take_space(text).empty()) continue;
    negative = negative || take_minus(text);
    loss = loss || !take_front(text, {"("}).empty();
    if (negative && !loss && text.empty()) return Cell{Cell::unmarked, false, unit};
  }
  std::string spelling;
  const std::optional<Cell::Kind> grouped = take_groups(text, spelling);
  if (!grouped) spelling = take_ungrouped(text);
  if (unit == 0) {
    take_space(text);
    unit = text.starts_with('%') ? unit_of(take_front(text, {"%"})) : take_currency(text);
  }
  if (text != (loss ? ")" : "") || (loss && (negative || unit == 0)) || spelling.empty())
    return std::nullopt;

  std::optional<Cell> cell = plain_number(spelling, grouped ? '.' : decimal);
  if (!cell) return std::nullopt;
  if (grouped) cell->kind = *grouped;
  if (unit != 0 && cell->kind == Cell::spaced) cell->kind = Cell::unmarked;
  if (unit != 0 && cell->kind == Cell::dotted) cell->kind = Cell::grouped_comma;
  if (unit == unit_of("%")) cell->value = hundredth(cell->value);
  return Cell{cell->kind, false, unit, negative || loss ? -cell->value : cell->value};
}

}  // namespace

std::optional<std::size_t> count_in(std::string_view text) {
  std::size_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  return error == std::errc() && end == text.end() ? std::optional(count) : std::nullopt;
}

Cell classify(std::string_view field, char decimal) {
  static constexpr std::array<std::string_view, 12> blanks{
      "NA", "N/A", "n/a", "na", "#N/A", "<NA>", "null", "NULL", "None", "?", "\\N", "."};
  if (field.empty()) return {Cell::missing};
  std::optional<Cell> cell = plain_number(field, decimal);
  if (!cell && may_be_dressed(field)) cell = dressed_number(field, decimal);
  if (!cell) return {std::ranges::count(blanks, field) > 0 ? Cell::missing : Cell::word};
  if (!std::isfinite(cell->value))
    cell->kind = std::isnan(cell->value) ? Cell::missing : Cell::infinite;
  return *cell;
}

}  // namespace coexec::table
