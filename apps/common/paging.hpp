// Working on arrays that may be the pages of a file, within Options::host_memory. The runtime hands
// such pages back after each chunk, so no chunk may touch many: a lone touch can map a huge page.
#pragma once

#include <algorithm>
#include <numeric>

#include <coexec/runtime.hpp>

#include <coexec/rows.hpp>

namespace coexec {

/// What a chunk may go through of one array.
constexpr std::size_t step_bytes = std::size_t{1} << 20;

inline std::size_t step_of(std::size_t item_bytes) {
  return std::max<std::size_t>(1, step_bytes / item_bytes);
}

/// Whether an array is too large to be touched all over between two chunks.
inline bool beyond_room(const Runtime& runtime, std::size_t bytes) {
  return bytes > std::max(step_bytes, runtime.host_room() / 2);
}

/// The size of a buffer through which an array goes: one of so many `parts` of the room. If there
/// is none, it is still large enough to be quick, unless that would be much of the array.
inline std::size_t buffer_bytes(const Runtime& runtime, std::size_t array_bytes,
                                std::size_t parts) {
  return std::max(runtime.host_room() / parts,
                  std::clamp(array_bytes / 16, step_bytes / 8, 2 * step_bytes));
}

/// Lets the runtime hand pages back now, from any thread.
inline void tend(const Runtime& runtime) {
  runtime.for_each(1, 1, [](Range /*nothing*/) {});
}

/// As Runtime::for_each, but in order and on this thread.
template <class Use>
void in_steps(const Runtime& runtime, std::size_t items, std::size_t step, Use use) {
  for (std::size_t at = 0; at < items; at += step) {
    use(Range{at, std::min(items, at + step)});
    tend(runtime);
  }
}

/// For a plain loop over the rows, which goes through a few bytes for each.
inline void tend_at(const Runtime& runtime, std::size_t row) {
  if (row % step_of(16) == 0) tend(runtime);
}

/// Where `value` belongs among ordered `values`.
template <class T>
std::size_t lower_bound_paged(const Runtime& runtime, std::span<const T> values, T value) {
  const auto tended = [&](T probe) {
    tend(runtime);
    return probe;
  };
  return std::ranges::lower_bound(values, value, {}, tended) - values.begin();
}

template <class T>
void copy_paged(const Runtime& runtime, std::span<const T> from, T* to) {
  runtime.for_each(from.size(), step_of(sizeof(T)), [&](Range some) {
    std::copy_n(&from[some.begin], some.size(), to + some.begin);
  });
}

/// Counts memory that is got elsewhere against the room, for as long as it lives. It is never
/// touched, and so takes none itself.
inline SharedArray<char> reserve_room(const Runtime& runtime, std::size_t bytes) {
  return runtime.allocate<char>(std::min(bytes, runtime.host_room()));
}

namespace detail {

/// Takes the picks a step of the rows at a time, so that each page is mapped once.
template <class T, class Index>
void gather_in_order(const Runtime& runtime, Rows<T> rows, std::span<const Index> picks, T* out) {
  const std::size_t step = step_of(rows.dims * sizeof(T));
  const auto step_at = [&](std::size_t i) { return static_cast<std::size_t>(picks[i]) / step; };
  std::vector<std::uint32_t> starts(rows.count / step + 2);
  for (std::size_t i = 0; i < picks.size(); ++i) ++starts[step_at(i)];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<std::uint32_t> order(picks.size());
  for (std::uint32_t i = 0; i < picks.size(); ++i) order[--starts[step_at(i)]] = i;
  starts.erase(std::ranges::unique(starts).begin(), starts.end());
  runtime.for_each(starts.size() - 1, 1, [&](Range one) {
    for (std::size_t at = starts[one.begin]; at < starts[one.end]; ++at)
      std::ranges::copy(rows[picks[order[at]]], out + order[at] * rows.dims);
  });
}

}  // namespace detail

/// Copies the picked rows to `out`, which may be `picks` itself if a row is as large as a pick.
template <class T, class Index>
void gather_paged(const Runtime& runtime, Rows<T> rows, std::span<const Index> picks, T* out) {
  const std::size_t row_bytes = rows.dims * sizeof(T);
  if (!beyond_room(runtime, rows.count * row_bytes)) {
    return runtime.for_each(picks.size(), step_of(row_bytes + sizeof(Index)), [&](Range some) {
      for (std::size_t i = some.begin; i < some.end; ++i)
        std::copy_n(rows[picks[i]].data(), rows.dims, out + i * rows.dims);
    });
  }
  // Each batch is a sweep over the rows, so it is as large as there is room for.
  const std::size_t bytes =
      std::min(buffer_bytes(runtime, rows.count * row_bytes, 2), 1024 * step_bytes);
  const std::size_t item_bytes = row_bytes + sizeof(Index) + sizeof(std::uint32_t);
  const std::size_t batch = std::min(picks.size(), 1 + bytes / item_bytes);
  const auto reserved = reserve_room(runtime, batch * item_bytes);
  std::vector<Index> some_picks(batch);
  std::vector<T> values(batch * rows.dims);
  in_steps(runtime, picks.size(), batch, [&](Range some) {
    copy_paged(runtime, picks.subspan(some.begin, some.size()), some_picks.data());
    detail::gather_in_order<T, Index>(runtime, rows, {some_picks.data(), some.size()},
                                      values.data());
    copy_paged<T>(runtime, {values.data(), some.size() * rows.dims}, out + some.begin * rows.dims);
  });
}

}  // namespace coexec
