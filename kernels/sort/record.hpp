// What is sorted: unsigned integers in the order of the values, perhaps with their positions.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace coexec {

/// A key and a position that do not fit 64 bits together.
struct alignas(16) WideRecord {
  std::uint64_t position;
  std::uint64_t key;

  friend bool operator<(const WideRecord& a, const WideRecord& b) {
    return a.key < b.key || (a.key == b.key && a.position < b.position);
  }
};

/// All of a record, or its upper 64 bits.
inline std::uint64_t top_of(const WideRecord& record) { return record.key; }
template <std::unsigned_integral Record>
Record top_of(Record record) {
  return record;
}

template <class T>
using KeyOf = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

/// Both zeros have one key, and every NaN has the last.
template <class T>
KeyOf<T> key_of(T value, bool descending) {
  using Key = KeyOf<T>;
  constexpr Key sign = Key{1} << (8 * sizeof(T) - 1);
  const auto bits = std::bit_cast<Key>(value);
  const Key flip = Key{0} - descending;
  if constexpr (std::floating_point<T>) {
    const Key size = bits & ~sign;
    const Key key = (bits != size ? sign - size : sign + size) ^ flip;
    return size > std::bit_cast<Key>(std::numeric_limits<T>::infinity()) ? ~Key{0} : key;
  } else {
    return bits ^ flip ^ (std::is_signed_v<T> ? sign : 0);
  }
}

/// Its inverse, but for zeros and NaNs.
template <class T>
KeyOf<T> bits_of_key(KeyOf<T> key, bool descending) {
  using Key = KeyOf<T>;
  constexpr Key sign = Key{1} << (8 * sizeof(T) - 1);
  key ^= Key{0} - descending;
  if constexpr (std::floating_point<T>) return key >= sign ? key - sign : (sign - key) | sign;
  return key ^ (std::is_signed_v<T> ? sign : 0);
}

}  // namespace coexec
