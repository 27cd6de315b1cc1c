#include "kernels/distance/distance.hpp"

#include "kernels/common/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/distance/distance.cpp"
#include <hwy/foreach_target.h>

#include "kernels/distance/definition-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace coexec::HWY_NAMESPACE {
namespace {

/// Calls `take(base row, distances of the low rows, of the high rows)` for each base row in order.
template <class T, class Take>
HWY_INLINE void measure(const Tile<T>& tile, Rows<T> base, Take take) {
  const hn::ScalableTag<T> d;
  const std::size_t dims = base.dims;
  in_register_steps(base.count,
                    [&]<std::size_t width>(std::size_t first, hwy::SizeTag<width>) HWY_ATTR {
                      std::array<Vector<T>, width> low;
                      std::array<Vector<T>, width> high;
                      for (std::size_t c = 0; c < width; ++c) low[c] = high[c] = hn::Zero(d);
                      const T* base_row = base[first].data();
                      const T* column = tile.column(0);
                      for (std::size_t j = 0; j < dims; ++j, column += Tile<T>::rows) {
                        const auto x_low = hn::Load(d, column);
                        const auto x_high = hn::Load(d, column + Tile<T>::lanes);
                        for (std::size_t c = 0; c < width; ++c) {
                          const auto value = hn::Set(d, base_row[c * dims + j]);
                          low[c] = add_square<T>(x_low, value, low[c]);
                          high[c] = add_square<T>(x_high, value, high[c]);
                        }
                      }
// As a loop, this would index the sums and so keep them in memory.
#pragma GCC unroll 8
                      for (std::size_t c = 0; c < width; ++c) take(first + c, low[c], high[c]);
                    });
}

template <class D, class Out>
HWY_INLINE void store_pair(D d, hn::Vec<D> low, hn::Vec<D> high, std::size_t count, Out* out) {
  constexpr std::size_t lanes = hn::MaxLanes(D());
  std::array<hn::TFromD<D>, 2 * lanes> values;
  hn::StoreU(low, d, values.data());
  hn::StoreU(high, d, values.data() + lanes);
  if (count == values.size()) {
    std::copy(values.begin(), values.end(), out);
  } else {
    std::copy_n(values.begin(), count, out);
  }
}

/// Calls `use(tile, first, count)` for each tile of the selection.
template <class T, class Use>
HWY_INLINE void for_tiles(Selection<T> rows, Use use) {
  Tile<T> tile(rows.rows.dims);
  for (std::size_t first = 0; first < rows.count; first += Tile<T>::rows) {
    const std::size_t count = std::min(Tile<T>::rows, rows.count - first);
    tile.load(count, [&](std::size_t i) { return rows[first + i]; });
    const std::size_t ahead = std::min(rows.count, first + 2 * Tile<T>::rows);
    for (std::size_t i = first + count; i < ahead; ++i) {
      prefetch_row(rows[i], rows.rows.dims * sizeof(T));
    }
    use(tile, first, count);
  }
}

template <class T>
void nearest(Selection<T> rows, Rows<T> base, Label* labels, T* distances) {
  const hn::ScalableTag<T> d;
  const hn::RebindToSigned<decltype(d)> di;
  for_tiles(rows, [&](const Tile<T>& tile, std::size_t first, std::size_t count) HWY_ATTR {
    auto best_low = hn::Set(d, std::numeric_limits<T>::infinity());
    auto best_high = best_low;
    auto label_low = hn::Zero(di);
    auto label_high = label_low;
    measure(tile, base, [&](std::size_t base_row, Vector<T> low, Vector<T> high) HWY_ATTR {
      const auto label = hn::Set(di, static_cast<Label>(base_row));
      label_low = hn::IfThenElse(hn::RebindMask(di, hn::Lt(low, best_low)), label, label_low);
      label_high = hn::IfThenElse(hn::RebindMask(di, hn::Lt(high, best_high)), label, label_high);
      best_low = hn::Min(low, best_low);
      best_high = hn::Min(high, best_high);
    });
    store_pair(di, label_low, label_high, count, labels + first);
    if (distances != nullptr) store_pair(d, best_low, best_high, count, distances + first);
  });
}

template <class T>
void nearest_few(Selection<T> rows, Rows<T> base, std::size_t keep, Label* labels, T* distances) {
  constexpr std::size_t most = 3;
  const hn::ScalableTag<T> d;
  const hn::RebindToSigned<decltype(d)> di;
  struct Few {
    std::array<Vector<T>, most> distances;
    std::array<hn::Vec<decltype(di)>, most> labels;
  };
  const auto offer = [&](Few& few, Vector<T> distance, std::size_t base_row) HWY_ATTR {
    const auto label = hn::Set(di, static_cast<Label>(base_row));
    for (std::size_t i = most; i-- > 0;) {
      const auto beaten = hn::RebindMask(di, hn::Lt(distance, few.distances[i]));
      few.labels[i] = hn::IfThenElse(beaten, label, few.labels[i]);
      few.distances[i] = hn::Min(distance, few.distances[i]);
      if (i == 0) continue;
      const auto shifted = hn::RebindMask(di, hn::Lt(distance, few.distances[i - 1]));
      few.labels[i] = hn::IfThenElse(shifted, few.labels[i - 1], few.labels[i]);
      few.distances[i] = hn::Max(few.distances[i], few.distances[i - 1]);
    }
  };
  for_tiles(rows, [&](const Tile<T>& tile, std::size_t first, std::size_t count) HWY_ATTR {
    Few low;
    low.distances.fill(hn::Set(d, std::numeric_limits<T>::infinity()));
    low.labels.fill(hn::Zero(di));
    Few high = low;
    measure(tile, base, [&](std::size_t base_row, Vector<T> of_low, Vector<T> of_high) HWY_ATTR {
      offer(low, of_low, base_row);
      offer(high, of_high, base_row);
    });
    for (std::size_t i = 0; i < keep; ++i) {
      std::array<Label, Tile<T>::rows> found;
      store_pair(di, low.labels[i], high.labels[i], count, found.data());
      for (std::size_t row = 0; row < count; ++row) labels[(first + row) * keep + i] = found[row];
    }
    store_pair(d, low.distances[0], high.distances[0], count, distances + first);
  });
}

template <class T>
void all_pairs(Selection<T> rows, Rows<T> base, T* distances) {
  for_tiles(rows, [&](const Tile<T>& tile, std::size_t first, std::size_t count) HWY_ATTR {
    measure(tile, base, [&](std::size_t base_row, Vector<T> low, Vector<T> high) HWY_ATTR {
      store_pair(hn::ScalableTag<T>(), low, high, count, distances + base_row * rows.count + first);
    });
  });
}

#if HWY_TARGET != HWY_SCALAR
/// A tile of wide rows would fall out of the cache. So this subtracts first, transposes only the
/// differences, in registers, and fetches the next rows all the while.
template <class T>
void paired_wide(Selection<T> rows, Rows<T> base, const Label* labels, T* distances) {
  const hn::ScalableTag<T> d;
  constexpr std::size_t lanes = Tile<T>::lanes;
  constexpr std::size_t block = 16 / sizeof(T);
  constexpr std::size_t line = 64 / sizeof(T);
  const std::size_t lines_end = base.dims / line * line;
  for (std::size_t first = 0; first < rows.count; first += lanes) {
    std::array<const T*, 2 * lanes> x;
    std::array<const T*, 2 * lanes> c;
    for (std::size_t i = 0; i < x.size(); ++i) {
      const std::size_t at = std::min(first + i, rows.count - 1);
      x[i] = rows[at];
      c[i] = base[labels[at]].data();
    }
    auto sums = hn::Zero(d);
    for (std::size_t from = 0; from < lines_end; from += line) {
      for (std::size_t j = from, ahead = lanes; j < from + line; j += block) {
        for (const std::size_t end = ahead + (lanes + 3) / 4; ahead < std::min(end, x.size());
             ++ahead) {
          __builtin_prefetch(x[ahead] + from, 0, 2);
          __builtin_prefetch(c[ahead] + from, 0, 2);
        }
        const auto differences = to_columns<T>([&](std::size_t row) HWY_ATTR {
          return hn::Sub(load_blocks(d, &x[row], j), load_blocks(d, &c[row], j));
        });
        for (const Vector<T> e : differences) sums = add_square<T>(e, hn::Zero(d), sums);
      }
    }
    std::array<T, lanes> found;
    hn::StoreU(sums, d, found.data());
    for (std::size_t i = 0; i < std::min(lanes, rows.count - first); ++i) {
      for (std::size_t j = lines_end; j < base.dims; ++j)
        found[i] = std::fma(x[i][j] - c[i][j], x[i][j] - c[i][j], found[i]);
      distances[first + i] = found[i];
    }
  }
}
#endif

template <class T>
void paired(Selection<T> rows, Rows<T> base, const Label* labels, T* distances) {
#if HWY_TARGET != HWY_SCALAR
  if (base.dims >= 96) return paired_wide(rows, base, labels, distances);
#endif
  const hn::ScalableTag<T> d;
  Tile<T> partners(base.dims);
  for_tiles(rows, [&](const Tile<T>& tile, std::size_t first, std::size_t count) HWY_ATTR {
    partners.load(count, [&](std::size_t i) { return base[labels[first + i]].data(); });
    auto low = hn::Zero(d);
    auto high = low;
    for (std::size_t j = 0; j < base.dims; ++j) {
      const T* x = tile.column(j);
      const T* c = partners.column(j);
      low = add_square<T>(hn::Load(d, x), hn::Load(d, c), low);
      high = add_square<T>(hn::Load(d, x + Tile<T>::lanes), hn::Load(d, c + Tile<T>::lanes), high);
    }
    store_pair(d, low, high, count, distances + first);
  });
}

}  // namespace

const std::tuple<DistanceKernels<float>, DistanceKernels<double>>& distance_tables() {
  static constexpr std::tuple<DistanceKernels<float>, DistanceKernels<double>> tables{
      {nearest<float>, nearest_few<float>, all_pairs<float>, paired<float>},
      {nearest<double>, nearest_few<double>, all_pairs<double>, paired<double>}};
  return tables;
}

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace coexec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace coexec {

HWY_EXPORT(distance_tables);
HWY_EXPORT(target_name);

template <Real T>
const DistanceKernels<T>& distance_kernels() {
  return std::get<DistanceKernels<T>>(HWY_DYNAMIC_DISPATCH(distance_tables)());
}

const char* instruction_set() { return HWY_DYNAMIC_DISPATCH(target_name)(); }

template const DistanceKernels<float>& distance_kernels();
template const DistanceKernels<double>& distance_kernels();

}  // namespace coexec
#endif
