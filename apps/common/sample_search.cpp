#include "apps/common/sample_search.hpp"

#include <atomic>
#include <cmath>
#include <numeric>

#include "apps/common/points.hpp"
#include "kernels/common/float_mode.hpp"
#include "kernels/distance/distance.hpp"

namespace coexec {
namespace {

template <Real T>
std::size_t base_size(const Runtime& runtime, Rows<T> base) {
  const std::size_t bytes = std::min(runtime.host_room() / 4, std::size_t{8} << 20);
  return std::clamp<std::size_t>(bytes / sizeof(T) / base.dims, 256, 1024);
}

}  // namespace

template <Real T>
SampleSearch<T>::SampleSearch(const Runtime& runtime, StoredRows<T> rows, Rows<T> base,
                              Wanted<T> wanted)
    : runtime_(runtime),
      dims_(rows.dims),
      probes_(gather_sample(runtime, rows, 96, Random(1))),
      base_(gather_sample(runtime, base, base_size(runtime, base), Random(2))) {
  const Rows<T> probes = rows_of(probes_, dims_);
  const Rows<T> some_base = rows_of(base_, dims_);
  limits_.resize(probes.count, wanted.within.value_or(0));
  distances_.resize(probes.count * some_base.count);
  runtime.for_each(some_base.count, light_chunk(probes.values().size()),
                   in_standard_mode([&](Range some) {
                     distance_kernels<T>().all_pairs(probes, some_base.slice(some),
                                                     &distances_[some.begin * probes.count]);
                   }));
  if (wanted.within) {
    wanted_ = std::ranges::count_if(distances_, [&](T distance) { return distance <= limits_[0]; });
    return;
  }
  const std::size_t rank = (wanted.nearest * some_base.count - 1) / base.count;
  runtime.for_each(probes.count, 16, in_standard_mode([&](Range some) {
                     std::vector<T> own(some_base.count);
                     for (std::size_t probe = some.begin; probe < some.end; ++probe) {
                       for (std::size_t i = 0; i < own.size(); ++i)
                         own[i] = distances_[i * probes.count + probe];
                       std::ranges::partial_sort(
                           own, own.begin() + static_cast<std::ptrdiff_t>(rank + 1));
                       limits_[probe] = own[rank];
                     }
                   }));
  wanted_ = probes.count * (rank + 1);
}

template <Real T>
double SampleSearch<T>::left_by(const ByteQuantiser<T>& quantiser) const {
  const ByteBuffer probes(quantiser, rows_of(probes_, dims_));
  const Rows<T> base = rows_of(base_, dims_);
  std::vector<std::uint32_t> all(limits_.size());
  std::iota(all.begin(), all.end(), 0);
  std::atomic<std::size_t> left = 0;
  runtime_.for_each(
      base.count, 32, in_standard_mode([&](Range some) {
        BytePanel panel(quantiser.format(), some.size());
        fill(panel, 0, quantiser, base.slice(some));
        std::vector<float> lower(all.size() * panel.padded);
        quantiser.format().scorer->bound_all(probes.rows(), all, panel, lower.data(), panel.padded);
        for (std::size_t probe = 0; probe < all.size(); ++probe) {
          const float limit = quantiser.score(limits_[probe]);
          left += std::ranges::count_if(std::span(&lower[probe * panel.padded], some.size()),
                                        [&](float score) { return score <= limit; });
        }
      }));
  return static_cast<double>(left - wanted_) / static_cast<double>(all.size() * base.count);
}

template <Real T>
std::pair<double, double> SampleSearch<T>::left_by(const Quantiser<T>& quantiser) const {
  const auto in_range = [&](const std::vector<T>& values) {
    const Rows<T> rows = rows_of(values, dims_);
    std::vector<QuantisedWord> words(rows.count * quantiser.words());
    std::vector<std::uint32_t> outside;
    quantiser.pack(rows, words.data(), outside);
    std::vector<bool> inside(rows.count, true);
    for (const std::uint32_t row : outside) inside[row] = false;
    return inside;
  };
  const std::vector<bool> probes = in_range(probes_);
  const std::vector<bool> base = in_range(base_);
  std::vector<T> reaches(probes.size(), -1);
  for (std::size_t probe = 0; probe < probes.size(); ++probe) {
    const T reach = std::sqrt(limits_[probe]) + 2 * quantiser.slack() / quantiser.scale();
    if (probes[probe]) reaches[probe] = reach * reach;
  }
  std::size_t left = 0;
  for (std::size_t row = 0; row < base.size(); ++row) {
    if (!base[row]) continue;
    for (std::size_t probe = 0; probe < reaches.size(); ++probe)
      left += distances_[row * reaches.size() + probe] <= reaches[probe] ? 1 : 0;
  }
  const auto pairs = static_cast<double>(distances_.size());
  const auto inside = std::ranges::count(probes, true) * std::ranges::count(base, true);
  return {1 - static_cast<double>(inside) / pairs,
          static_cast<double>(left - std::min(left, wanted_)) / pairs};
}

template class SampleSearch<float>;
template class SampleSearch<double>;

}  // namespace coexec
