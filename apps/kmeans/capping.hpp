// Options::max_size: after the free fit, iterations whose labels come from an auction.
#pragma once

#include "apps/kmeans/auction.hpp"
#include "apps/kmeans/context.hpp"
#include "apps/kmeans/means.hpp"

namespace coexec::kmeans {

inline bool exceeds(const Labelling& labelling, std::size_t max_size) {
  return max_size > 0 && std::ranges::max(labelling.sizes) > max_size;
}

template <Real T>
Labelling label_within(const Dataset<T>& data, Rows<T> centroids, const Options& options) {
  const Places<T> places = auction(data, centroids, options.max_size, options.kernel);
  return summarise<T>(data, centroids.count, places.labels, places.distances);
}

/// Goes on from the centroids of `fit`, after so many `steps` under the cap.
template <Real T>
Result<T> cap(const Dataset<T>& data, Result<T> fit, const Options& options, const Context& context,
              std::size_t steps) {
  const std::size_t dims = data.rows().dims;
  const std::size_t k = fit.centroids.size() / dims;
  Places<T> places;
  const auto assign = [&](const std::vector<T>& centroids) {
    places = {};
    places = auction(data, rows_of(centroids, dims), options.max_size, options.kernel);
    return summarise<T>(data, k, places.labels, places.distances);
  };
  const auto save = [&] {
    if (context.on_snapshot)
      context.on_snapshot({.current = state_of(fit), .stage = Stage::capping, .steps = steps});
  };

  save();
  static_cast<Labelling&>(fit) = assign(fit.centroids);
  Means<T> means(data, k);
  while (steps++ < options.iterations.value_or(options.max_iterations)) {
    std::vector<T> moved = fit.centroids;
    const Shift shift = means.update({places.labels, places.distances}, moved);
    ++fit.iterations;
    if (options.on_iteration) options.on_iteration({0, fit.iterations, shift.squares});
    Labelling next = assign(moved);
    const bool gains = next.inertia < fit.inertia * (1 - 0x1p-8);
    if (next.inertia < fit.inertia) {
      static_cast<Labelling&>(fit) = std::move(next);
      fit.centroids = std::move(moved);
    }
    if (!gains) return fit;
    save();
  }
  fit.converged = false;
  return fit;
}

}  // namespace coexec::kmeans
