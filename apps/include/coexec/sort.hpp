// Stable sorting. -0 and 0 are equal, as are all NaNs, which come last in either direction.
#pragma once

#include <cstdint>

#include <coexec/runtime.hpp>

#pragma GCC visibility push(default)
namespace coexec::sort {

template <class T>
concept Sortable = std::same_as<T, float> || std::same_as<T, double> ||
                   std::same_as<T, std::int32_t> || std::same_as<T, std::uint32_t> ||
                   std::same_as<T, std::int64_t> || std::same_as<T, std::uint64_t>;

/// How the CPU sorts. `quick` is VQSort, and by far the fastest.
enum class PieceSort { quick, merge, heap, bitonic };

struct Options {
  bool descending = false;
  std::size_t piece = 0;  ///< The values that one side sorts at a time. 0 chooses.
  PieceSort piece_sort = PieceSort::quick;
};

/// In both, `out` is as long as `input`, and does not overlap it.
template <Sortable T>
[[gnu::visibility("default")]] void values(const Runtime& runtime, std::span<const T> input,
                                           std::span<T> out, const Options& options = {});

/// The positions in `input` of the sorted values.
template <Sortable T>
[[gnu::visibility("default")]] void indices(const Runtime& runtime, std::span<const T> input,
                                            std::span<std::int64_t> out,
                                            const Options& options = {});

}  // namespace coexec::sort
#pragma GCC visibility pop
