#include "kernels/device/travel.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/distance/distance.hpp"
#include "kernels/float_mode.hpp"

namespace coexec {

template <Real T>
void Travel<T>::follow(const Runtime& runtime, Rows<T> centroids, bool cold) {
  using Limits = std::numeric_limits<T>;
  const std::size_t dims = centroids.dims;
  if (cold) {
    std::ranges::fill(totals_, 0);
    last_.assign(centroids.values().begin(), centroids.values().end());
    return;
  }
  std::vector<T> steps(centroids.count);
  runtime.for_each(
      centroids.count, std::max<std::size_t>(32, 65536 / dims), in_standard_mode([&](Range some) {
        std::vector<Label> same(some.size());
        std::iota(same.begin(), same.end(), some.begin);
        distance_kernels<T>().paired(centroids.slice(some), {last_.data(), centroids.count, dims},
                                     same.data(), &steps[some.begin]);
        std::ranges::copy(centroids.slice(some).values(), &last_[some.begin * dims]);
      }));
  // The definition errs in measuring a step, and again in the distances that the step changes.
  const T error = static_cast<T>(dims + 8) * Limits::epsilon();
  for (T& step : steps) step = std::sqrt(step + static_cast<T>(dims) * Limits::min()) * (1 + error);

  std::array<T, 2> longest{};
  for (const T step : steps)
    longest = {std::max(longest[0], step), std::max(longest[1], std::min(longest[0], step))};
  for (std::size_t c = 0; c < steps.size(); ++c) {
    const T other = longest[steps[c] == longest[0] ? 1 : 0];
    totals_[c] = std::nextafter(totals_[c] + (steps[c] + other), Limits::infinity());
  }
}

template class Travel<float>;
template class Travel<double>;

}  // namespace coexec
