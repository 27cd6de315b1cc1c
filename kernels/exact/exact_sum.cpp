#include "kernels/exact/exact_sum.hpp"

#include <algorithm>
#include <cmath>

namespace coexec {

ExactSum::ExactSum(std::span<const std::int64_t> words) {
  for (unsigned word = 0; word < word_count; ++word) {
    add_scaled(words[word], lowest + word_bits * static_cast<int>(word));
  }
}

void ExactSum::add_wide(Int128 integer, int exponent) {
  constexpr int half = 62;
  add_scaled(static_cast<std::int64_t>(integer & ((Int128{1} << half) - 1)), exponent);
  add_scaled(static_cast<std::int64_t>(integer >> half), exponent + half);
}

void ExactSum::add_multiple(ExactSum other, Int128 integer, int exponent) {
  other.carry();
  for (unsigned word = other.begin_; word < other.end_; ++word) {
    add_wide(integer * other.words_[word], lowest + word_bits * static_cast<int>(word) + exponent);
  }
}

void ExactSum::add_to(std::span<std::int64_t> words) const {
  if (begin_ >= end_) return;
  ExactSum carried = *this;
  carried.carry();
  for (unsigned word = carried.begin_; word < carried.end_; ++word) {
    words[word] += carried.words_[word];
  }
}

ExactSum& ExactSum::combine(const ExactSum& other, std::int64_t factor) {
  for (unsigned word = other.begin_; word < other.end_; ++word) {
    words_[word] += factor * other.words_[word];
  }
  begin_ = std::min(begin_, other.begin_);
  end_ = std::max(end_, other.end_);
  load_ += other.load_;
  if (load_ >= full_load) carry();
  return *this;
}

void ExactSum::carry() {
  std::int64_t carry = 0;
  for (unsigned word = begin_; word < end_ || carry != 0; ++word) {
    words_[word] += carry;
    carry = split_carry(words_[word], word_bits);
    end_ = std::max(end_, word + 1);
  }
  load_ = 1;
}

int ExactSum::sign() const {
  std::int64_t carry = 0;
  std::int64_t top = 0;
  for (unsigned word = begin_; word < end_; ++word) {
    std::int64_t digit = words_[word] + carry;
    carry = split_carry(digit, word_bits);
    if (digit != 0) top = digit;
  }
  if (carry != 0) top = carry;
  return (top > 0 ? 1 : 0) - (top < 0 ? 1 : 0);
}

long double ExactSum::estimate() const {
  static_assert(std::numeric_limits<long double>::max_exponent > -lowest);
  ExactSum carried = *this;
  carried.carry();
  long double value = 0;
  for (unsigned word = carried.begin_; word < carried.end_; ++word) {
    value = value * 0x1p-32L + static_cast<long double>(carried.words_[word]);
  }
  return std::ldexp(value, lowest + word_bits * (static_cast<int>(carried.end_) - 1));
}

// The estimate is within an ulp or so. Exact comparisons with the midpoints settle it.
template <Real T>
T ExactSum::over(const ExactSum& divisor) const {
  constexpr T infinity = std::numeric_limits<T>::infinity();
  T quotient = static_cast<T>(estimate() / divisor.estimate());
  for (const int direction : {1, -1}) {
    while (std::isfinite(quotient)) {
      const T neighbour = std::nextafter(quotient, direction * infinity);
      ExactSum excess = *this;
      // Infinity decomposes as the next power of two, which is where rounding puts it.
      for (const Binary end : {binary(quotient), binary(neighbour)}) {
        excess.add_multiple(divisor, -end.mantissa, end.exponent - 1);
      }
      const int side = excess.sign() * direction;
      if (side < 0 || (side == 0 && binary(quotient).mantissa % 2 == 0)) break;
      quotient = neighbour;
    }
  }
  return quotient == 0 && sign() >= 0 ? 0 : quotient;
}

template float ExactSum::over(const ExactSum&) const;
template double ExactSum::over(const ExactSum&) const;

}  // namespace coexec
