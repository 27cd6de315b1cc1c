// A sum of doubles, or of products of two, with no rounding. It has no order, so any schedule gives
// the same one.
#pragma once

#include <array>
#include <bit>

#include <coexec/rows.hpp>
#include "kernels/common/random.hpp"

namespace coexec {

/// A finite value as `mantissa` × 2^`exponent`.
struct Binary {
  std::int64_t mantissa = 0;
  int exponent = 0;
};

template <Real T>
Binary binary(T value) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  constexpr int fraction_bits = std::numeric_limits<T>::digits - 1;
  constexpr int least_exponent = std::numeric_limits<T>::min_exponent - 1 - fraction_bits;
  const auto bits = std::bit_cast<Bits>(value);
  const auto biased = static_cast<int>(static_cast<Bits>(bits << 1) >> (fraction_bits + 1));
  const auto fraction = static_cast<std::int64_t>(bits & ((Bits{1} << fraction_bits) - 1));
  const std::int64_t size = biased > 0 ? fraction | (std::int64_t{1} << fraction_bits) : fraction;
  return {bits >> (8 * sizeof(T) - 1) != 0 ? -size : size,
          least_exponent + (biased > 0 ? biased - 1 : 0)};
}

class ExactSum {
 public:
  /// Word i counts units of 2^(lowest + word_bits × i). The other bits of a word take carries.
  /// The range holds any product of doubles times a 64-bit fraction or count.
  static constexpr int word_bits = 32;
  static constexpr int lowest = -2240;
  static constexpr std::size_t word_count = 140;

  ExactSum() = default;
  explicit ExactSum(double value) { add(value); }
  /// From words that add_to() or a device has filled.
  explicit ExactSum(std::span<const std::int64_t> words);

  void add(double value) {
    const Binary parts = binary(value);
    add_scaled(parts.mantissa, parts.exponent);
  }
  template <Real T>
  void add_product(T a, T b) {
    if constexpr (std::same_as<T, float>) {
      add(static_cast<double>(a) * b);
    } else if (a == 1) {
      add(b);
    } else {
      const auto [left, right] = std::pair(binary(a), binary(b));
      add_wide(static_cast<Int128>(left.mantissa) * right.mantissa, left.exponent + right.exponent);
    }
  }
  /// Adds `integer` × 2^`exponent`.
  void add_scaled(std::int64_t integer, int exponent) {
    if (integer == 0) return;
    const auto position = static_cast<unsigned>(exponent - lowest);
    const unsigned word = position / word_bits;
    const Int128 shifted = static_cast<Int128>(integer) << (position % word_bits);
    words_[word] += static_cast<std::uint32_t>(shifted);
    words_[word + 1] += static_cast<std::uint32_t>(shifted >> word_bits);
    words_[word + 2] += static_cast<std::int64_t>(shifted >> (2 * word_bits));
    begin_ = std::min(begin_, word);
    end_ = std::max(end_, word + 3);
    if (++load_ >= full_load) carry();
  }
  /// Adds `other` × `integer` × 2^`exponent`.
  void add_multiple(ExactSum other, Int128 integer, int exponent);
  void add_to(std::span<std::int64_t> words) const;

  ExactSum& operator+=(const ExactSum& other) { return combine(other, 1); }
  ExactSum& operator-=(const ExactSum& other) { return combine(other, -1); }

  /// -1, 0 or 1.
  int sign() const;
  /// This over a positive `divisor`, rounded once, ties to even.
  template <Real T>
  T over(const ExactSum& divisor) const;
  double rounded() const { return over<double>(ExactSum(1)); }

 private:
  /// Each addition puts less than 2^32 into a word.
  static constexpr std::uint32_t full_load = 1U << 29;

  void add_wide(Int128 integer, int exponent);
  ExactSum& combine(const ExactSum& other, std::int64_t factor);
  void carry();
  long double estimate() const;

  std::array<std::int64_t, word_count> words_{};
  unsigned begin_ = word_count;  ///< The words outside these are zero.
  unsigned end_ = 0;
  std::uint32_t load_ = 0;
};

/// Leaves in `word` the digit of `bits` bits that is nearest zero, and returns the carry. Digits of
/// either sign mean that a small negative sum has small words, so estimating it cancels nothing.
inline std::int64_t split_carry(std::int64_t& word, int bits) {
  const std::int64_t carry = (word + (std::int64_t{1} << (bits - 1))) >> bits;
  word -= carry << bits;
  return carry;
}

}  // namespace coexec
