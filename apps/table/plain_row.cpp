#include "apps/table/plain_row.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/text/decimals.hpp"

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

/// A record's cells from left to right. `Simple` is for a row of numbers whose points are decimal
/// marks, which is the one to be quick at.
template <bool Simple>
class FieldReader {
 public:
  FieldReader(std::string_view record, const PlainRow& row, std::span<double> values,
              std::span<Cell::Kind> kinds)
      : row_(row), values_(values), kinds_(kinds), at_(record.begin()), end_(record.end()) {}

  bool read() {
    // After two numbers in a row that are not short, the rest are not expected to be.
    for (int misses = 0; column_ < values_.size();) {
      if (!take_delimiter()) return false;
      if (is_word()) {
        if (!take_word()) return false;
      } else if (misses < 2 && take_short_numbers()) {
        misses = 0;
      } else {
        if (!take_number()) return false;
        ++misses;
      }
    }
    take_spaces();
    return at_ == end_;
  }

 private:
  bool is_word() const { return !Simple && !row_.words.empty() && row_.words[column_]; }

  void take_spaces() {
    while (at_ != end_ && *at_ == ' ') ++at_;
  }

  /// False if no field follows.
  bool take_delimiter() {
    if (column_ > 0 && (at_ == end_ || *at_++ != row_.delimiter)) return false;
    take_spaces();
    return at_ != end_;
  }

  bool take_word() {
    at_ = end_of_word(at_, end_, row_.delimiter);
    values_[column_] = 0;
    kinds_[column_++] = Cell::word;
    return at_ != nullptr;
  }

  bool take_short_numbers() {
    static_assert(Cell::unmarked == 0 && Cell::point == 1);
    const DecimalRun run =
        read_decimals({at_, end_}, {row_.delimiter, !row_.points_may_group, row_.limit},
                      values_.subspan(column_), reinterpret_cast<std::byte*>(&kinds_[column_]));
    at_ += run.length;
    column_ += run.count;
    return run.count > 0;
  }

  bool take_number() {
    // Signs come at random, so they are taken off here, and the compiler kept from branching on
    // them.
    std::uint64_t negative = *at_ == '-' ? 1 : 0;
    asm("" : "+r"(negative));
    const char* start = at_ + negative;
    double size = 0;
    const auto [stop, error] = fast_float::from_chars(start, end_, size);
    if (error != std::errc() || !std::isfinite(size) || *start == '-') return false;
    values_[column_] = std::bit_cast<double>(std::bit_cast<std::uint64_t>(size) | negative << 63);
    const char* mark = start;
    while (mark != stop && is_digit(*mark)) ++mark;
    kinds_[column_++] = mark == stop || *mark != '.' ? Cell::unmarked
                        : !Simple && row_.points_may_group && may_group(start, mark, stop)
                            ? Cell::point_or_group
                            : Cell::point;
    at_ = stop;
    return true;
  }

  const PlainRow& row_;
  std::span<double> values_;
  std::span<Cell::Kind> kinds_;
  const char* at_;
  const char* end_;
  std::size_t column_ = 0;
};

}  // namespace

[[gnu::flatten]] bool read_plain_row(std::string_view record, const PlainRow& row,
                                     std::span<double> values, std::span<Cell::Kind> kinds) {
  if (record.ends_with('\r')) record.remove_suffix(1);
  return !row.points_may_group && row.words.empty()
             ? FieldReader<true>(record, row, values, kinds).read()
             : FieldReader<false>(record, row, values, kinds).read();
}

}  // namespace coexec::table
