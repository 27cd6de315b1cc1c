#include "apps/common/prefix.hpp"

#include <atomic>
#include <cmath>
#include <numeric>

#include "apps/common/axes.hpp"
#include "apps/common/points.hpp"
#include "kernels/common/float_mode.hpp"
#include "kernels/distance/distance.hpp"

namespace coexec {
namespace {

constexpr std::size_t probe_count = 96;
constexpr std::size_t rows_for_an_axis = 16;

template <Real T>
ByteQuantiser<T> fit_prefix(const Runtime& runtime, const ByteQuantiser<T>& whole, Rows<T> rows,
                            std::size_t count) {
  const std::size_t width = whole.format().width;
  const std::size_t size = std::min(rows.count, rows_for_an_axis * count);
  const SharedArray<float> centred(size * width);
  runtime.for_each(size, 16, in_standard_mode([&](Range some) {
                     for (std::size_t i = some.begin; i < some.end; ++i) {
                       const std::size_t row = size == rows.count ? i : Random(3).below(i, rows.count);
                       float* out = &centred[i * width];
                       whole.centre(rows.slice({row, row + 1}), out);
                       // An outlier would take an axis for itself.
                       if (!(std::transform_reduce(out, out + width, out, 0.0F) <= whole.widest_score()))
                         std::fill_n(out, width, 0);
                     }
                   }));
  return whole.project(
      rows_of(principal_axes(runtime, {centred.data(), size, width}, count), count));
}

}  // namespace

template <Real T>
SampleSearch<T>::SampleSearch(const Runtime& runtime, Rows<T> rows, Rows<T> base,
                              std::size_t nearest)
    : runtime_(runtime),
      dims_(rows.dims),
      probes_(gather_sample(runtime, rows, probe_count, Random(1))),
      base_(gather_sample(runtime, base, 1024, Random(2))) {
  const Rows<T> probes = rows_of(probes_, dims_);
  const Rows<T> some_base = rows_of(base_, dims_);
  const std::size_t rank = (nearest * some_base.count - 1) / base.count;
  limits_.resize(probes.count);
  std::vector<T> distances(probes.count * some_base.count);
  runtime.for_each(some_base.count, 16, in_standard_mode([&](Range some) {
                     distance_kernels<T>().all_pairs(probes, some_base.slice(some),
                                                     &distances[some.begin * probes.count]);
                   }));
  std::vector<T> own(some_base.count);
  for (std::size_t probe = 0; probe < probes.count; ++probe) {
    for (std::size_t i = 0; i < own.size(); ++i) own[i] = distances[i * probes.count + probe];
    std::ranges::partial_sort(own, own.begin() + static_cast<std::ptrdiff_t>(rank + 1));
    limits_[probe] = own[rank];
  }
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
std::optional<ByteQuantiser<T>> choose_prefix(const Runtime& runtime, const ByteQuantiser<T>& whole,
                                              const PrefixJob<T>& job) {
  constexpr std::size_t granule = ByteFormat::granule;
  constexpr std::size_t longest = 512;
  // A longer prefix does not mend one that leaves this much.
  constexpr double hopeless = 0.5;
  const std::size_t width = whole.format().width;
  const auto without = static_cast<double>(all_cost(width));
  double least = 0.8 * without;
  double budget = 0.05 * without * job.pairs;
  double left = 0;
  std::size_t last = 0;
  std::optional<SampleSearch<T>> search;
  std::optional<ByteQuantiser<T>> best;
  for (std::size_t count = std::min(longest / 2, (width / 8 + granule - 1) / granule * granule);
       count <= std::min(longest, width / 2); count += std::max(granule, count / 64 * granule)) {
    const double fixed =
        static_cast<double>(all_cost(count)) +
        float_product_cost * static_cast<double>(count * width) * job.projections / job.pairs;
    const std::size_t sample = rows_for_an_axis * count;
    budget -= axes_cost(sample, width, count) + 2e5 * static_cast<double>(width + 10 * count);
    // What a prefix leaves falls at best with about the cube of its length.
    const double hope = left * std::pow(static_cast<double>(last) / static_cast<double>(count), 3);
    // Finding the axes takes two copies of the sample.
    if (fixed + hope * static_cast<double>(pair_cost(width)) > 0.9 * least || budget < 0 || 3 * sample * width * sizeof(float) > runtime.host_room())
      break;
    if (!search) search.emplace(runtime, job.rows, job.base, job.nearest);
    ByteQuantiser<T> prefix = fit_prefix(runtime, whole, job.rows, count);
    left = search->left_by(prefix);
    last = count;
    runtime.log(Severity::debug, "a prefix of " + std::to_string(count) + " principal axes leaves " +
                                     std::to_string(100 * left) + "% of a sample's pairs");
    if (const double cost = fixed + left * static_cast<double>(pair_cost(width)); cost < least) {
      least = cost;
      best = std::move(prefix);
    }
    if (left > hopeless) break;
  }
  return best;
}

template class SampleSearch<float>;
template class SampleSearch<double>;
template std::optional<ByteQuantiser<float>> choose_prefix(const Runtime&,
                                                           const ByteQuantiser<float>&,
                                                           const PrefixJob<float>&);
template std::optional<ByteQuantiser<double>> choose_prefix(const Runtime&,
                                                            const ByteQuantiser<double>&,
                                                            const PrefixJob<double>&);

}  // namespace coexec
