// A counter-based generator: a draw depends on its keys alone, so it is the same on every platform
// and in any order of work.
#pragma once

#include <cmath>
#include <cstdint>
#include <numeric>

namespace coexec {

__extension__ using Int128 = __int128;
__extension__ using Uint128 = unsigned __int128;

class Random {
 public:
  explicit Random(std::uint64_t seed) : key_(mix(seed)) {}

  /// Draw number `index`.
  std::uint64_t operator()(std::uint64_t index) const { return mix(key_ ^ mix(index)); }
  /// An independent generator for step `index`.
  Random step(std::uint64_t index) const { return Random((*this)(index)); }
  /// From 0 up to, and not including, `bound`.
  std::uint64_t below(std::uint64_t index, std::uint64_t bound) const {
    return static_cast<std::uint64_t>((static_cast<Uint128>((*this)(index)) * bound) >> 64);
  }

 private:
  /// One step of SplitMix64 (Steele, Lea and Flood, 2014; Stafford's constants).
  static std::uint64_t mix(std::uint64_t value) {
    value += 0x9e3779b97f4a7c15;
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
    value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
    return value ^ (value >> 31);
  }

  std::uint64_t key_;
};

/// The sum of four uniform draws, scaled to unit variance: near enough to a normal distribution.
inline double near_normal(std::uint64_t draw) {
  double sum = 0;
  for (int part = 0; part < 4; ++part, draw >>= 16) sum += static_cast<double>(draw & 0xffff);
  return (sum - 2 * 0xffff) * 0x1p-16 * std::sqrt(3.0);
}

/// Steps of this size, modulo `count`, reach every place once, and spread evenly from the start.
inline std::uint64_t scattering_stride(std::uint64_t count) {
  std::uint64_t stride = count * 618 / 1000;
  while (std::gcd(stride, count) > 1) ++stride;
  return stride;
}

}  // namespace coexec
