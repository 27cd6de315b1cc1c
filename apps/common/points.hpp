// What the jobs that measure distances do to their rows first.
#pragma once

#include <algorithm>

#include <coexec/runtime.hpp>

#include "apps/common/paging.hpp"
#include "apps/distributed/collective.hpp"
#include "kernels/common/extent.hpp"
#include "kernels/common/float_mode.hpp"
#include "kernels/common/random.hpp"
#include "kernels/common/stored_rows.hpp"

namespace coexec {

/// Throws BadData at the first value that is not finite.
template <Real T>
Extent<T> extent_of(const Runtime& runtime, StoredRows<T> rows);
template <Real T>
Extent<T> extent_of(const Runtime& runtime, Rows<T> rows) {
  return extent_of(runtime, StoredRows(rows));
}

/// Throws BadData if squared distances within `extent` could overflow, or would all underflow.
template <Real T>
void check_scale(const Extent<T>& extent, bool may_be_tiny);

/// A copy at unit length, kept in `storage`. Throws BadData at a row of zeros.
template <Real T>
Rows<T> unit_rows(const Runtime& runtime, Rows<T> rows, SharedArray<T>& storage);

/// What keeps rows at unit length: a copy or, if they are narrow, just their lengths.
template <Real T>
struct UnitStorage {
  SharedArray<T> copy;
  SharedArray<double> lengths;
};
template <Real T>
StoredRows<T> unit_rows(const Runtime& runtime, StoredRows<T> rows, UnitStorage<T>& storage);

/// The square root of each row's distance to each centroid, row by row.
template <Real T>
SharedArray<T> all_distances(const Runtime& runtime, Rows<T> rows, Rows<T> centroids,
                             Metric metric);

/// Scales to unit length. False, leaving `unit` zero, for a vector of zeros.
template <Real T>
bool normalise(std::span<const T> vector, std::span<T> unit);

/// Rows in a chunk of a CPU loop that does a little with each value.
inline std::size_t light_chunk(std::size_t dims) {
  return std::max<std::size_t>(1, (std::size_t{1} << 18) / dims);
}

/// Roughly what a core takes to search rows of this many values in all against `base_rows`. It need
/// only tell a job that lasts a second from one that lasts a tenth.
inline double search_core_seconds(double values, std::size_t base_rows) {
  constexpr double terms_a_second = 5e10;
  constexpr double terms_to_read_a_value = 30;
  return values * (static_cast<double>(base_rows) + terms_to_read_a_value) / terms_a_second;
}

template <Real T>
SharedArray<T> widened(const Runtime& runtime, StoredRows<T> rows) {
  SharedArray<T> values = runtime.allocate<T>(rows.count * rows.dims);
  runtime.for_each(rows.count, step_of(rows.dims * sizeof(T)), in_standard_mode([&](Range some) {
                     rows.copy_rows(some, &values[some.begin * rows.dims]);
                   }));
  return values;
}

namespace detail {

template <class T>
std::vector<T> gather_by(const Runtime& runtime, const auto& rows, std::size_t bytes,
                         std::span<const std::size_t> picks, const auto& copy_row) {
  std::vector<T> values(picks.size() * rows.dims);
  constexpr std::size_t ahead = 8;
  const std::size_t chunk =
      beyond_room(runtime, bytes) ? 1 : 8 + picks.size() / 4096 + 8192 / (rows.dims + 16);
  const std::size_t fetched =
      std::min<std::size_t>(256, bytes / std::max<std::size_t>(1, rows.count));
  const auto prefetch = [&](std::size_t row) {
    const void* values = rows.slice({row, row + 1}).data;
    for (std::size_t at = 0; at < fetched; at += 64)
      __builtin_prefetch(static_cast<const char*>(values) + at);
  };
  runtime.for_each(picks.size(), chunk, in_standard_mode([&](Range some) {
                     for (std::size_t i = some.begin; i < some.end; ++i) {
                       if (i + ahead < some.end && picks[i + ahead] < rows.count)
                         prefetch(picks[i + ahead]);
                       if (picks[i] < rows.count) copy_row(picks[i], &values[i * rows.dims]);
                     }
                   }));
  return values;
}

}  // namespace detail

/// Copies scattered rows, one to a chunk if they may be a file's. A pick past the end gives zeros.
template <class T>
std::vector<T> gather(const Runtime& runtime, Rows<T> rows, std::span<const std::size_t> picks) {
  return detail::gather_by<T>(runtime, rows, rows.values().size_bytes(), picks,
                              [&](std::size_t row, T* out) { std::ranges::copy(rows[row], out); });
}
template <Real T>
std::vector<T> gather(const Runtime& runtime, StoredRows<T> rows,
                      std::span<const std::size_t> picks) {
  return detail::gather_by<T>(runtime, rows, rows.bytes(), picks,
                              [&](std::size_t row, T* out) { rows.copy_row(row, out); });
}

/// Copies `count` random rows, or all if there are no more.
auto gather_sample(const Runtime& runtime, const auto& rows, std::size_t count,
                   Random random = Random(0)) {
  std::vector<std::size_t> picks(std::min(count, rows.count));
  for (std::size_t i = 0; i < picks.size(); ++i)
    picks[i] = picks.size() == rows.count ? i : random.below(i, rows.count);
  return gather(runtime, rows, picks);
}

template <class T>
Rows<T> rows_of(const std::vector<T>& values, std::size_t dims) {
  return {values.data(), values.size() / dims, dims};
}

/// Copies the picked rows from whichever rank holds each. `place` is that of this rank's rows.
auto fetch_rows(const Runtime& runtime, const Collective& ranks, const auto& rows, Place place,
                std::span<const std::size_t> picks) {
  std::vector<std::size_t> own;
  for (const std::size_t row : picks)
    own.push_back(place.holds(row) ? row - place.own.begin : rows.count);
  auto values = gather(runtime, rows, own);
  ranks.add_up(values);
  return values;
}

/// Copies the rows that `picks` lists.
template <Real T, class Index>
std::vector<T> gather(Rows<T> rows, const std::vector<Index>& picks) {
  std::vector<T> values;
  values.reserve(picks.size() * rows.dims);
  for (const Index row : picks) values.insert(values.end(), rows[row].begin(), rows[row].end());
  return values;
}

}  // namespace coexec
