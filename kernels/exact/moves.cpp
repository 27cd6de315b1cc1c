// Finds the rows that changed cluster, and moves them between the clusters' sums.
#include "kernels/common/simd.hpp"
#include "kernels/exact/cluster_sums.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/exact/moves.cpp"
#include <hwy/foreach_target.h>

#include "kernels/common/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace coexec::HWY_NAMESPACE {
namespace {

/// The words of the two clusters of a move. Either may be null.
struct Ends {
  Word* from;
  Word* to;

  HWY_INLINE void add(std::size_t at, Word digit) const {
    if (from != nullptr) from[at] -= digit;
    if (to != nullptr) to[at] += digit;
  }
};

/// Adds `integer` × 2^`position` to the limbs that start at word `at`.
HWY_INLINE void add_integer(Ends ends, std::size_t at, std::size_t step, int bits, Int128 integer,
                            int position) {
  if (integer == 0) return;
  const Word sign = integer < 0 ? -1 : 1;
  auto size = static_cast<Uint128>(integer * sign);
  const std::uint64_t mask = (std::uint64_t{1} << bits) - 1;
  at += static_cast<std::size_t>(position / bits) * step;
  for (int shift = position % bits; size != 0; shift = 0, at += step) {
    ends.add(at, sign * static_cast<Word>((static_cast<std::uint64_t>(size) << shift) & mask));
    size >>= bits - shift;
  }
}

/// Splits the columns from `column` into digits, as many as fill whole vectors of `d`.
template <class D, class T>
HWY_INLINE std::size_t split(D d, const SumLayout& layout, const T* row, const T* next,
                             double weight, Ends ends, std::size_t column) {
  const hn::RebindToSigned<D> di;
  const std::size_t dims = layout.dims;
  const std::size_t limbs = layout.limbs;
  const double* splitters = layout.splitters.data();
  for (; column + hn::Lanes(d) <= dims; column += hn::Lanes(d)) {
    if (next != nullptr) __builtin_prefetch(next + column, 0, 2);
    hn::Vec<D> rest;
    if constexpr (std::same_as<T, float>) {
      rest = hn::Mul(hn::PromoteTo(d, hn::LoadU(hn::Rebind<float, D>(), row + column)),
                     hn::Set(d, weight));
    } else {
      rest = hn::LoadU(d, row + column);
    }
    for (std::size_t limb = limbs; limb-- > 0;) {
      const std::size_t at = limb * dims + column;
      const auto splitter = hn::LoadU(d, splitters + at);
      const auto rounded = hn::Add(rest, splitter);
      const auto digit = hn::Sub(hn::BitCast(di, rounded), hn::BitCast(di, splitter));
      rest = hn::Sub(rest, hn::Sub(rounded, splitter));
      if (ends.from != nullptr) {
        hn::StoreU(hn::Sub(hn::LoadU(di, ends.from + at), digit), di, ends.from + at);
      }
      if (ends.to != nullptr) {
        hn::StoreU(hn::Add(hn::LoadU(di, ends.to + at), digit), di, ends.to + at);
      }
    }
  }
  return column;
}

template <class T>
void apply(const SumLayout& layout, Rows<T> rows, std::span<const T> weights,
           std::span<const Move> moves, Word* sums) {
  constexpr std::size_t ahead = 8;
  const auto words = [&, stride = layout.stride()](Label cluster) {
    return cluster == no_label ? nullptr : sums + static_cast<std::size_t>(cluster) * stride;
  };
  for (std::size_t i = 0; i < moves.size(); ++i) {
    if (i + ahead < moves.size()) {
      prefetch_row(rows[moves[i + ahead].row].data(), rows.dims * sizeof(T));
    }
    const Ends ends{words(moves[i].from), words(moves[i].to)};
    const T* row = rows[moves[i].row].data();
    const T weight = weights.empty() ? 1 : weights[moves[i].row];
    const Binary factor = weights.empty() ? Binary{1, 0} : binary(weight);
    ends.add(layout.rows_at(), 1);
    if (!weights.empty()) {
      add_integer(ends, layout.weight_at(), 1, layout.bits, factor.mantissa,
                  factor.exponent - layout.units.back());
    }
    if (!layout.splitters.empty()) {
      // Most of a wide row has not been fetched yet.
      const T* next =
          rows.dims >= 128 && i + 2 < moves.size() ? rows[moves[i + 2].row].data() : nullptr;
      const std::size_t done = split(hn::ScalableTag<double>(), layout, row, next, weight, ends, 0);
      split<hn::CappedTag<double, 1>, T>({}, layout, row, nullptr, weight, ends, done);
      continue;
    }
    for (std::size_t column = 0; column < layout.dims; ++column) {
      const Binary value = binary(row[column]);
      add_integer(ends, column, layout.dims, layout.bits,
                  static_cast<Int128>(value.mantissa) * factor.mantissa,
                  value.exponent + factor.exponent - layout.units[column]);
    }
  }
}

}  // namespace

void apply_f32(const SumLayout& layout, Rows<float> rows, std::span<const float> weights,
               std::span<const Move> moves, Word* sums) {
  apply(layout, rows, weights, moves, sums);
}

void apply_f64(const SumLayout& layout, Rows<double> rows, std::span<const double> weights,
               std::span<const Move> moves, Word* sums) {
  apply(layout, rows, weights, moves, sums);
}

void compare_labels(std::size_t first, std::span<const Label> before, const Label* after,
                    std::vector<Move>& moves) {
  const hn::ScalableTag<Label> d;
  std::size_t i = 0;
  for (; i + hn::Lanes(d) <= before.size(); i += hn::Lanes(d)) {
    std::uint64_t changed = 0;
    hn::StoreMaskBits(d, hn::Ne(hn::LoadU(d, &before[i]), hn::LoadU(d, after + i)),
                      reinterpret_cast<std::uint8_t*>(&changed));
    for (; changed != 0; changed &= changed - 1) {
      const std::size_t at = i + std::countr_zero(changed);
      moves.push_back({first + at, before[at], after[at]});
    }
  }
  for (; i < before.size(); ++i) {
    if (before[i] != after[i]) moves.push_back({first + i, before[i], after[i]});
  }
}

}  // namespace coexec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace coexec {

HWY_EXPORT(apply_f32);
HWY_EXPORT(apply_f64);
HWY_EXPORT(compare_labels);

template <Real T>
void apply_moves(const SumLayout& layout, Rows<T> rows, std::span<const T> weights,
                 std::span<const Move> moves, Word* sums) {
  if constexpr (std::same_as<T, float>) {
    HWY_DYNAMIC_DISPATCH(apply_f32)(layout, rows, weights, moves, sums);
  } else {
    HWY_DYNAMIC_DISPATCH(apply_f64)(layout, rows, weights, moves, sums);
  }
}

void list_moves(std::size_t first, std::span<const Label> before, const Label* after,
                std::vector<Move>& moves) {
  HWY_DYNAMIC_DISPATCH(compare_labels)(first, before, after, moves);
}

template void apply_moves(const SumLayout&, Rows<float>, std::span<const float>,
                          std::span<const Move>, Word*);
template void apply_moves(const SumLayout&, Rows<double>, std::span<const double>,
                          std::span<const Move>, Word*);

}  // namespace coexec
#endif
