#include "kernels/kmeans/byte_centroids.hpp"

#include <numeric>

namespace coexec {
namespace {

Grouping choose_grouping(std::size_t k, std::size_t most_groups) {
  const std::size_t words = (k + 31) / 32;
  const std::size_t members = (words - 1) / (most_groups / 32) + 1;
  const std::size_t groups = (words + members - 1) / members * 32;
  return {groups, groups * members};
}

}  // namespace

template <Real T>
ByteCentroids<T>::ByteCentroids(const ByteQuantiser<T>& quantiser, std::size_t k, std::size_t dims,
                                std::size_t most_groups)
    : quantiser(quantiser),
      scale(quantiser),
      grouping(choose_grouping(k, most_groups)),
      whole(quantiser.format(), k),
      group_of(k),
      drift(grouping.slots),
      group_drift(grouping.groups),
      last_(k * dims) {
  for (std::size_t slot = 0; slot < k; ++slot)
    group_of[slot] = static_cast<std::uint16_t>(slot % grouping.groups);
}

template <Real T>
void ByteCentroids<T>::place(Rows<T> centroids, Range some) {
  const ByteBuffer buffer(quantiser.format(), 1);
  for (std::size_t slot = some.begin; slot < some.end; ++slot) {
    const std::span now = centroids[slot];
    T* then = &last_[slot * centroids.dims];
    drift[slot] = 0;
    if (placed_ && std::equal(now.begin(), now.end(), then)) continue;
    // This sum errs no more than the definition's.
    const auto square = [](double a, double b) { return (a - b) * (a - b); };
    if (placed_) {
      drift[slot] = scale.upper(quantiser.score(
          std::transform_reduce(now.begin(), now.end(), then, 0.0, std::plus(), square)));
    }
    std::ranges::copy(now, then);
    quantiser.pack({now.data(), 1, now.size()}, buffer.rows());
    whole.set(slot, buffer.rows());
  }
}

template <Real T>
void ByteCentroids<T>::place_prefix(const ByteQuantiser<T>& projection, Range some, bool anew) {
  const auto moved = [](Bound step) { return step > 0; };
  if (!anew && std::none_of(&drift[some.begin], &drift[some.begin] + some.size(), moved)) return;
  const std::size_t dims = last_.size() / whole.count;
  fill<T>(prefix.value(), some.begin, projection, {&last_[some.begin * dims], some.size(), dims});
}

template <Real T>
void ByteCentroids<T>::seal() {
  placed_ = true;
  std::ranges::fill(group_drift, 0);
  for (std::size_t slot = 0; slot < whole.count; ++slot)
    group_drift[group_of[slot]] = std::max(group_drift[group_of[slot]], drift[slot]);
}

template struct ByteCentroids<float>;
template struct ByteCentroids<double>;

}  // namespace coexec
