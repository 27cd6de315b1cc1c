#include "kernels/kmeans/hamerly.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "kernels/distance/distance.hpp"

namespace coexec {

template <Real T>
void CumulativeDrift<T>::reset(Rows<T> centroids) {
  std::ranges::fill(totals_, 0);
  last_.assign(centroids.values().begin(), centroids.values().end());
}

template <Real T>
void CumulativeDrift<T>::measure(Rows<T> centroids, Range some) {
  using Limits = std::numeric_limits<T>;
  const std::size_t dims = centroids.dims;
  std::vector<Label> same(some.size());
  std::iota(same.begin(), same.end(), some.begin);
  distance_kernels<T>().paired(centroids.slice(some), {last_.data(), centroids.count, dims},
                               same.data(), &steps_[some.begin]);
  std::ranges::copy(centroids.slice(some).values(), &last_[some.begin * dims]);
  // The root of the definition errs by (dims + 2) / 4 epsilons in measuring a step, and again in
  // the distances that the step changes. This is twice that, and 6 more for the arithmetic here.
  // Each column may also have lost up to the least normal number to underflow.
  const T error = static_cast<T>(dims + 8) * Limits::epsilon();
  for (T& step : std::span(steps_).subspan(some.begin, some.size()))
    step = std::sqrt(step + static_cast<T>(dims) * Limits::min()) * (1 + error);
}

template <Real T>
void CumulativeDrift<T>::accumulate() {
  std::array<T, 2> longest{};
  for (const T step : steps_)
    longest = {std::max(longest[0], step), std::max(longest[1], std::min(longest[0], step))};
  for (std::size_t c = 0; c < steps_.size(); ++c) {
    const T other = longest[steps_[c] == longest[0] ? 1 : 0];
    totals_[c] =
        std::nextafter(totals_[c] + (steps_[c] + other), std::numeric_limits<T>::infinity());
  }
}

template class CumulativeDrift<float>;
template class CumulativeDrift<double>;

}  // namespace coexec
