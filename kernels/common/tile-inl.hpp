// Transposes rows into tiles, so that a vector's lanes are rows. Kernels then need no horizontal
// step, waste no lanes on a small k, and run as fast on scattered rows as on adjacent ones.
//
// Included once for each instruction set.
#if defined(COEXEC_KERNELS_TILE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef COEXEC_KERNELS_TILE_INL
#undef COEXEC_KERNELS_TILE_INL
#else
#define COEXEC_KERNELS_TILE_INL
#endif

#include <hwy/highway.h>

#include "kernels/common/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace coexec::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

#if HWY_TARGET != HWY_SCALAR
/// Each 128 bits come from another row, which loads do for free and shuffles do slowly.
template <class Tag, class T>
HWY_INLINE hn::Vec<Tag> load_blocks(Tag tag, const T* const* sources, std::size_t j) {
  if constexpr (hn::MaxLanes(Tag()) * sizeof(T) == 16) {
    return hn::LoadU(tag, *sources + j);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_blocks(half, sources + hn::MaxLanes(half), j),
                       load_blocks(half, sources, j));
  }
}

/// Transposes within each 128 bits of `blocks(0)`, `blocks(1)` and so on.
template <class T, class Blocks>
HWY_INLINE std::array<hn::Vec<hn::ScalableTag<T>>, 16 / sizeof(T)> to_columns(Blocks blocks) {
  const hn::ScalableTag<T> d;
  const auto a = blocks(0);
  const auto b = blocks(1);
  if constexpr (sizeof(T) == 8) {
    return {hn::InterleaveLower(d, a, b), hn::InterleaveUpper(d, a, b)};
  } else {
    const auto c = blocks(2);
    const auto e = blocks(3);
    const auto low_ac = hn::InterleaveLower(d, a, c);
    const auto low_be = hn::InterleaveLower(d, b, e);
    const auto high_ac = hn::InterleaveUpper(d, a, c);
    const auto high_be = hn::InterleaveUpper(d, b, e);
    return {hn::InterleaveLower(d, low_ac, low_be), hn::InterleaveUpper(d, low_ac, low_be),
            hn::InterleaveLower(d, high_ac, high_be), hn::InterleaveUpper(d, high_ac, high_be)};
  }
}
#endif

/// Two vectors of rows. Column j is at `column(j)`.
template <class T>
class Tile {
 public:
  using D = hn::ScalableTag<T>;
  static constexpr std::size_t lanes = hn::MaxLanes(D());
  static constexpr std::size_t rows = 2 * lanes;

  explicit Tile(std::size_t columns)
      : columns_(columns), values_(aligned_scratch<T>(columns * rows)) {}

  std::size_t columns() const { return columns_; }
  const T* column(std::size_t j) const { return values_.get() + j * rows; }

  /// Loads `row_at(0)` to `row_at(count - 1)`. Spare lanes repeat the last.
  template <class RowAt>
  HWY_INLINE void load(std::size_t count, RowAt row_at) {
    for (std::size_t half = 0; half < rows; half += lanes) {
      std::array<const T*, lanes> sources{};
      for (std::size_t i = 0; i < lanes; ++i) sources[i] = row_at(std::min(half + i, count - 1));
      transpose(sources, values_.get() + half);
    }
  }

 private:
  static constexpr std::size_t block = 16 / sizeof(T);

  HWY_INLINE void transpose(const std::array<const T*, lanes>& sources, T* HWY_RESTRICT out) const {
    const std::size_t columns = columns_;
#if HWY_TARGET != HWY_SCALAR
    if (columns >= block) {
      for (std::size_t j = 0; j + block < columns; j += block) transpose_block(sources, j, out);
      return transpose_block(sources, columns - block, out);
    }
#endif
    for (std::size_t j = 0; j < columns; ++j) {
      for (std::size_t i = 0; i < lanes; ++i) out[j * rows + i] = sources[i][j];
    }
  }

#if HWY_TARGET != HWY_SCALAR
  static HWY_INLINE void transpose_block(const std::array<const T*, lanes>& sources, std::size_t j,
                                         T* HWY_RESTRICT out) {
    const auto columns =
        to_columns<T>([&](std::size_t row) HWY_ATTR { return load_blocks(D(), &sources[row], j); });
    for (std::size_t i = 0; i < block; ++i) hn::Store(columns[i], D(), out + (j + i) * rows);
  }
#endif

  std::size_t columns_;
  hwy::AlignedFreeUniquePtr<T[]> values_;  // NOLINT(modernize-avoid-c-arrays)
};

/// Calls `step(first, width)` over `count` things. `width` is a constant, and at most as many pairs
/// of accumulators as the registers hold.
template <class Step>
HWY_INLINE void in_register_steps(std::size_t count, Step step) {
  std::size_t first = 0;
#if HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64
  for (; count - first >= 8 && (count - first >= 12 || count - first == 8); first += 8) {
    step(first, hwy::SizeTag<8>());
  }
#endif
  // Fives, until the rest divides into fours: fewer than four leave the arithmetic units idle.
  for (; count - first >= 5 && ((count - first) % 4 != 0 || count - first > 16); first += 5) {
    step(first, hwy::SizeTag<5>());
  }
  for (; count - first >= 4; first += 4) step(first, hwy::SizeTag<4>());
  if (count - first == 3) step(first, hwy::SizeTag<3>());
  if (count - first == 2) step(first, hwy::SizeTag<2>());
  if (count - first == 1) step(first, hwy::SizeTag<1>());
}

HWY_INLINE void prefetch_bytes(const void* start, std::size_t bytes) {
  constexpr std::size_t line = 64;
  const auto* first = static_cast<const char*>(start);
  for (std::size_t offset = 0; offset < bytes; offset += line) hwy::Prefetch(first + offset);
  hwy::Prefetch(first + bytes - 1);
  // GCC takes a function that only prefetches to have no effect, and deletes the calls to it.
  asm volatile("");
}

HWY_INLINE void prefetch_row(const void* row, std::size_t bytes) {
  // Beyond a few lines the hardware has seen the pattern.
  prefetch_bytes(row, std::min<std::size_t>(bytes, 512));
}

}  // namespace coexec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
