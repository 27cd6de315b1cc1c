#include "apps/table/plain_row.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace coexec::table {
namespace {

/// Where it ends, or null unless the field at `at` is a word as it stands.
[[gnu::noinline]] const char* end_of_word(const char* at, const char* end, char delimiter) {
  const char* stop = std::find(at, end, delimiter);
  const std::string_view field(at, stop);
  const bool plain = !field.empty() && field[0] != '"' && field.back() != ' ' &&
                     std::ranges::none_of(field, [](char c) { return c == '\t' || c == '\r'; });
  return plain && classify(field).kind == Cell::word ? stop : nullptr;
}

/// `Simple` is for a row of numbers whose points are decimal marks, which is the one to be quick
/// at.
template <bool Simple>
[[gnu::flatten]] bool read_fields(std::string_view record, const PlainRow& row,
                                  std::span<double> values, std::span<Cell::Kind> kinds) {
  if (record.ends_with('\r')) record.remove_suffix(1);
  const char delimiter = row.delimiter;
  const char* at = record.data();
  const char* end = at + record.size();
  for (std::size_t column = 0; column < values.size(); ++column) {
    if (column > 0 && (at == end || *at++ != delimiter)) return false;
    while (at != end && *at == ' ') ++at;
    if (at == end) return false;
    if (!Simple && !row.words.empty() && row.words[column]) {
      at = end_of_word(at, end, delimiter);
      if (at == nullptr) return false;
      values[column] = 0;
      kinds[column] = Cell::word;
      continue;
    }
    // Signs come at random, so they are taken off here, and the compiler kept from branching on
    // them.
    std::uint64_t negative = *at == '-' ? 1 : 0;
    asm("" : "+r"(negative));
    at += negative;
    double size = 0;
    const auto [stop, error] = fast_float::from_chars(at, end, size);
    if (error != std::errc() || !std::isfinite(size) || *at == '-') return false;
    values[column] = std::bit_cast<double>(std::bit_cast<std::uint64_t>(size) | negative << 63);
    const char* mark = at;
    while (mark != stop && is_digit(*mark)) ++mark;
    kinds[column] = mark == stop || *mark != '.' ? Cell::unmarked
                    : !Simple && row.points_may_group && may_group(at, mark, stop)
                        ? Cell::point_or_group
                        : Cell::point;
    at = stop;
  }
  while (at != end && *at == ' ') ++at;
  return at == end;
}

}  // namespace

bool read_plain_row(std::string_view record, const PlainRow& row, std::span<double> values,
                    std::span<Cell::Kind> kinds) {
  return !row.points_may_group && row.words.empty()
             ? read_fields<true>(record, row, values, kinds)
             : read_fields<false>(record, row, values, kinds);
}

}  // namespace coexec::table
