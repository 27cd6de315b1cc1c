#include "apps/common/points.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "kernels/common/float_mode.hpp"
#include "kernels/distance/distance.hpp"

namespace coexec {
namespace {

template <Real T>
constexpr const char* type_name = std::same_as<T, float> ? "float32" : "float64";

template <Real T>
constexpr const char* remedy =
    std::same_as<T, float> ? "Rescale it, or use float64." : "Rescale it.";

/// `rows` are numbered from `first`.
template <Real T>
void refuse_non_finite(Rows<T> rows, std::size_t first) {
  const std::span values = rows.values();
  const auto bad = std::ranges::find_if_not(values, [](T value) { return std::isfinite(value); });
  if (bad == values.end()) return;
  const auto at = static_cast<std::size_t>(bad - values.begin());
  throw BadData(first + at / rows.dims, at % rows.dims,
                std::string(std::isnan(*bad) ? "NaN" : "infinity") + " is not a finite number.");
}

/// A vector's length is `length` once it is multiplied by `scale`.
struct Length {
  double length = 0;
  double scale = 1;
};

template <Real T>
Length length_of(std::span<const T> vector) {
  double scale = 1;
  if constexpr (std::same_as<T, double>) {
    // A power of two, so that the squares neither overflow nor all underflow.
    const T largest = std::abs(std::ranges::max(vector, {}, [](T x) { return std::abs(x); }));
    if (largest > 0) scale = std::ldexp(1.0, -std::max(std::ilogb(largest), -1022));
  }
  double squares = 0;
  for (const T x : vector) squares += (x * scale) * (x * scale);
  return {std::sqrt(squares), scale};
}

/// Calls `take(row's number, row)` for each, which returns false for a row of zeros.
template <Real T, class Take>
void for_directions(const Runtime& runtime, StoredRows<T> rows, Take take) {
  extent_of(runtime, rows);
  std::mutex mutex;
  std::size_t first_zero = rows.count;
  runtime.for_each(rows.count, light_chunk(rows.dims), in_standard_mode([&](Range chunk) {
                     rows.slice(chunk).for_blocks([&](Rows<T> block, std::size_t first) {
                       for (std::size_t i = 0, row = chunk.begin + first; i < block.count;
                            ++i, ++row) {
                         if (take(row, block[i])) continue;
                         const std::lock_guard lock(mutex);
                         first_zero = std::min(first_zero, row);
                       }
                     });
                   }));
  if (first_zero < rows.count) {
    throw BadData(first_zero, {}, "it is all zeros, so it has no direction for the cosine metric.");
  }
}

std::string locate(std::optional<std::size_t> row, std::optional<std::size_t> column) {
  return (row ? "row " + std::to_string(*row) + (column ? ", " : "") : "") +
         (column ? "column " + std::to_string(*column) : "");
}

}  // namespace

BadData::BadData(std::optional<std::size_t> row, std::optional<std::size_t> column,
                 std::string reason)
    : Error(locate(row, column) + ": " + reason),
      row(row),
      column(column),
      reason(std::move(reason)) {}

template <Real T>
bool normalise(std::span<const T> vector, std::span<T> unit) {
  const auto [length, scale] = length_of(vector);
  const double divisor = length > 0 ? length : 1;
  for (std::size_t j = 0; j < vector.size(); ++j)
    unit[j] = static_cast<T>(vector[j] * scale / divisor);
  return length > 0;
}

template <Real T>
Extent<T> extent_of(const Runtime& runtime, StoredRows<T> rows) {
  std::vector<std::optional<Extent<T>>> parts(runtime.workers());
  runtime.for_each(rows.count, std::max<std::size_t>(256, light_chunk(rows.dims)),
                   in_standard_mode([&](const Chunk& chunk) {
                     std::optional<Extent<T>>& part = parts[chunk.worker];
                     if (!part) part.emplace(rows.dims);
                     rows.slice(chunk).for_blocks(
                         [&](Rows<T> block, std::size_t /*first*/) { part->include(block); });
                   }));
  Extent<T> extent(rows.dims);
  for (const auto& part : parts) {
    if (part) extent.include(*part);
  }
  if (!extent.finite) {
    in_steps(runtime, rows.count, light_chunk(rows.dims), [&](Range some) {
      rows.slice(some).for_blocks(
          [&](Rows<T> block, std::size_t first) { refuse_non_finite(block, some.begin + first); });
    });
  }
  return extent;
}

// No squared distance inside the box exceeds that of its diagonal.
template <Real T>
void check_scale(const Extent<T>& extent, bool may_be_tiny) {
  long double diagonal = 0;
  long double widest = 0;
  std::size_t culprit = 0;
  for (std::size_t column = 0; column < extent.least.size(); ++column) {
    const long double width =
        static_cast<long double>(extent.greatest[column]) - extent.least[column];
    diagonal += width * width;
    if (width > widest) culprit = column;
    widest = std::max(widest, width);
  }
  // A defined distance rounds each difference, which counts twice, and each of its d sums. A
  // rounding is half an epsilon, and the other half covers the terms of higher order.
  const long double rounding = (extent.least.size() + 2.0L) * std::numeric_limits<T>::epsilon();
  if (diagonal * (1 + rounding) > std::numeric_limits<T>::max()) {
    throw BadData({}, culprit,
                  std::string("its values are so far apart that squared distances overflow ") +
                      type_name<T> + ". " + remedy<T>);
  }
  if (!may_be_tiny && widest > 0 && diagonal < std::numeric_limits<T>::min()) {
    throw BadData(
        {}, culprit,
        std::string("it is the widest, and its values are so close that squared distances "
                    "underflow ") +
            type_name<T> + ". " + remedy<T>);
  }
}

template <Real T>
Rows<T> unit_rows(const Runtime& runtime, Rows<T> rows, SharedArray<T>& storage) {
  storage = runtime.allocate<T>(rows.count * rows.dims);
  for_directions<T>(runtime, rows, [&](std::size_t row, std::span<const T> values) {
    return normalise(values, {&storage[row * rows.dims], rows.dims});
  });
  return {storage.data(), rows.count, rows.dims};
}

// Narrow values are far from the ends of float64, so the power of two moves no quotient.
template <Real T>
StoredRows<T> unit_rows(const Runtime& runtime, StoredRows<T> rows, UnitStorage<T>& storage) {
  if (!rows.narrow()) return unit_rows(runtime, rows.native(), storage.copy);
  storage.lengths = runtime.allocate<double>(rows.count);
  for_directions<T>(runtime, rows, [&](std::size_t row, std::span<const T> values) {
    const auto [length, scale] = length_of(values);
    storage.lengths[row] = length / scale;
    return length > 0;
  });
  rows.lengths = storage.lengths.data();
  return rows;
}

template <Real T>
SharedArray<T> all_distances(const Runtime& runtime, Rows<T> rows, Rows<T> centroids,
                             Metric metric) {
  if (rows.dims != centroids.dims || rows.dims == 0)
    throw Error("the rows and the centroids must have the same columns");
  SharedArray<T> unit;
  if (metric == Metric::cosine) rows = unit_rows(runtime, rows, unit);
  Extent<T> extent = extent_of(runtime, rows);
  extent.include(extent_of(runtime, centroids));
  check_scale(extent, true);
  SharedArray<T> distances(rows.count * centroids.count);
  runtime.for_each(rows.count, 256, in_standard_mode([&](Range some) {
                     std::vector<T> by_centroid(some.size() * centroids.count);
                     distance_kernels<T>().all_pairs(rows.slice(some), centroids,
                                                     by_centroid.data());
                     T* out = distances.data() + some.begin * centroids.count;
                     for (std::size_t row = 0; row < some.size(); ++row) {
                       for (std::size_t c = 0; c < centroids.count; ++c)
                         *out++ = std::sqrt(by_centroid[c * some.size() + row]);
                     }
                   }));
  return distances;
}

template SharedArray<float> all_distances(const Runtime&, Rows<float>, Rows<float>, Metric);
template SharedArray<double> all_distances(const Runtime&, Rows<double>, Rows<double>, Metric);
template Extent<float> extent_of(const Runtime&, StoredRows<float>);
template StoredRows<float> unit_rows(const Runtime&, StoredRows<float>, UnitStorage<float>&);
template void check_scale(const Extent<float>&, bool);
template Rows<float> unit_rows(const Runtime&, Rows<float>, SharedArray<float>&);
template bool normalise(std::span<const float>, std::span<float>);
template Extent<double> extent_of(const Runtime&, StoredRows<double>);
template StoredRows<double> unit_rows(const Runtime&, StoredRows<double>, UnitStorage<double>&);
template void check_scale(const Extent<double>&, bool);
template Rows<double> unit_rows(const Runtime&, Rows<double>, SharedArray<double>&);
template bool normalise(std::span<const double>, std::span<double>);

}  // namespace coexec
