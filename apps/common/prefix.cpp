#include "apps/common/prefix.hpp"

#include <cmath>
#include <numeric>

#include "apps/common/axes.hpp"
#include "apps/common/points.hpp"
#include "kernels/common/float_mode.hpp"

namespace coexec {
namespace {

constexpr std::size_t rows_for_an_axis = 16;

template <Real T>
ByteQuantiser<T> fit_prefix(const Runtime& runtime, const ByteQuantiser<T>& whole,
                            StoredRows<T> rows, std::size_t count) {
  const std::size_t width = whole.format().width;
  const std::size_t size = std::min(rows.count, rows_for_an_axis * count);
  const SharedArray<float> centred(size * width);
  runtime.for_each(
      size, 16, in_standard_mode([&](Range some) {
        std::vector<T> scratch;
        for (std::size_t i = some.begin; i < some.end; ++i) {
          const std::size_t row = size == rows.count ? i : Random(3).below(i, rows.count);
          float* out = &centred[i * width];
          whole.centre(rows.slice({row, row + 1}).in(scratch), out);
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
    if (fixed + hope * static_cast<double>(pair_cost(width)) > 0.9 * least || budget < 0 ||
        3 * sample * width * sizeof(float) > runtime.host_room())
      break;
    if (!search) search.emplace(runtime, job.rows, job.base, job.wanted);
    ByteQuantiser<T> prefix = fit_prefix(runtime, whole, job.rows, count);
    left = search->left_by(prefix);
    last = count;
    runtime.log(Severity::debug, "a prefix of " + std::to_string(count) +
                                     " principal axes leaves " + std::to_string(100 * left) +
                                     "% of a sample's pairs");
    if (const double cost = fixed + left * static_cast<double>(pair_cost(width)); cost < least) {
      least = cost;
      best = std::move(prefix);
    }
    if (left > hopeless) break;
  }
  return best;
}

template std::optional<ByteQuantiser<float>> choose_prefix(const Runtime&,
                                                           const ByteQuantiser<float>&,
                                                           const PrefixJob<float>&);
template std::optional<ByteQuantiser<double>> choose_prefix(const Runtime&,
                                                            const ByteQuantiser<double>&,
                                                            const PrefixJob<double>&);

}  // namespace coexec
