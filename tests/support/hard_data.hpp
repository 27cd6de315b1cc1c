// Seeded data that is hard on filters, bounds and sums.
#pragma once

#include <cmath>
#include <random>
#include <vector>

#include <coexec/rows.hpp>

namespace coexec::test {

enum class Hazard {
  blobs,
  lattice,        ///< Small integers: exact ties and duplicates.
  near_ties,      ///< The lattice, moved by an ulp or two.
  far_offset,     ///< Cancellation.
  mixed_scales,   ///< Columns that differ by many powers of ten.
  tiny,           ///< Many squares are denormal.
  outliers,       ///< A few rows far outside the rest.
  wide_range,     ///< Exponents all over one column, denormals too.
  tight_and_far,  ///< Clusters much smaller than the filter can see.
};
constexpr int hazard_count = 9;

template <Real T>
std::vector<T> hard_data(Hazard hazard, std::size_t rows, std::size_t dims, unsigned seed) {
  using Limits = std::numeric_limits<T>;
  std::mt19937_64 random(seed);
  const auto uniform = [&] { return static_cast<double>(random() >> 11) * 0x1p-52 - 1; };
  std::vector<double> centres(12 * dims);
  for (double& centre : centres) centre = 3 * uniform();

  std::vector<T> values;
  for (std::size_t row = 0; row < rows; ++row) {
    const double* centre = &centres[random() % 12 * dims];
    const bool stray = random() % 100 == 0;
    for (std::size_t j = 0; j < dims; ++j) {
      const double blob = centre[j] + uniform();
      const auto whole = static_cast<double>(random() % 4);
      const auto value = [&]() -> double {
        switch (hazard) {
          case Hazard::blobs:
            return blob;
          case Hazard::lattice:
            return whole;
          case Hazard::near_ties:
            return (whole + 1) * (1 + static_cast<double>(random() % 3) * Limits::epsilon());
          case Hazard::far_offset:
            return blob + 1e-3 / Limits::epsilon();
          case Hazard::mixed_scales:
            return blob * std::pow(1e4, static_cast<double>(j % 5) - 2);
          case Hazard::tiny:
            return blob * std::sqrt(Limits::min()) / 2;
          case Hazard::outliers:
            return stray ? blob * std::pow(10, 1 + 2 * whole) : blob;
          case Hazard::wide_range:
            return stray ? blob
                         : std::ldexp(blob,
                                      -static_cast<int>(random() % (20 - Limits::min_exponent)));
          case Hazard::tight_and_far:
            return 1e4 * centre[j] + 0.1 * uniform();
        }
        return 0;
      }();
      values.push_back(static_cast<T>(value));
    }
  }
  return values;
}

/// Overlapping blobs whose columns fade, so that a few principal axes hold most of them.
template <Real T>
std::vector<T> fading_data(std::size_t rows, std::size_t dims, std::size_t blobs, unsigned seed) {
  std::mt19937_64 random(seed);
  const auto uniform = [&] { return static_cast<double>(random() >> 11) * 0x1p-52 - 1; };
  std::vector<double> centres(blobs * dims);
  for (double& centre : centres) centre = 2 * uniform();
  std::vector<T> values;
  for (std::size_t row = 0; row < rows; ++row) {
    const double* centre = &centres[random() % blobs * dims];
    for (std::size_t j = 0; j < dims; ++j)
      values.push_back(static_cast<T>((centre[j] + uniform()) / static_cast<double>(8 + j)));
  }
  return values;
}

/// Puts a code for "missing" in the first column of every `stride`th row.
template <Real T>
std::vector<T> with_codes(std::vector<T> values, std::size_t dims, std::size_t stride) {
  for (std::size_t at = 0; at < values.size(); at += stride * dims) values[at] = 9999999;
  return values;
}

}  // namespace coexec::test
