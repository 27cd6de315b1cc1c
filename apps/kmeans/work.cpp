#include "apps/kmeans/work.hpp"

#include "apps/kmeans/hierarchy.hpp"
#include "apps/kmeans/seeding.hpp"
#include "apps/kmeans/stop_rule.hpp"
#include "kernels/kmeans/device_lloyd.hpp"
#include "kernels/kmeans/device_seeding.hpp"

namespace coexec::kmeans {
namespace {

double seeding_core_seconds(double values, std::size_t k, Init init) {
  if (init == Init::parallel) return parallel_rounds * search_core_seconds(values, k);
  // Its bounds skip about half of the rows.
  return init == Init::plus_plus
             ? static_cast<double>(k) * search_core_seconds(values, trials_for(k)) / 2
             : 0;
}

}  // namespace

double fit_core_seconds(double values, const Options& options, std::span<const std::size_t> ks) {
  // Over a fit, bounds skip about half of the work, and more the longer that it runs.
  constexpr double early_passes = 25;
  const auto iterations = static_cast<double>(likely_iterations(options));
  const double passes =
      1 +
      (options.prune ? std::min(iterations, std::sqrt(early_passes * iterations)) / 2 : iterations);
  double seconds = 0;
  for (const std::size_t k : ks) {
    const double search = search_core_seconds(values, k);
    // A hierarchy makes about eight passes, with no filter. Batches are too short for a device.
    const double start =
        options.hierarchical ? search + 24 * search_core_seconds(values, coarse_count(k))
        : options.batch > 0  ? search
                             : passes * search + seeding_core_seconds(values, k, options.init);
    seconds += start * static_cast<double>(options.starts) +
               search * ((options.refine ? 40 : 0) + (options.max_size > 0 ? 6 : 0));
  }
  return seconds;
}

template <Real T>
Work work_of_fit(const StoredProblem<T>& problem, std::size_t all_rows, const Options& given,
                 std::span<const std::size_t> ks) {
  if (ks.empty()) return {};
  const StoredRows<T> rows = problem.rows;
  const std::size_t fitted = given.sample > 0 ? std::min(given.sample, all_rows) : all_rows;
  const Options options = resolve_starts(given, problem.start.count > 0, fitted, rows.dims, ks[0]);

  const auto values = static_cast<double>(rows.count * rows.dims);
  Work work{fit_core_seconds(values * static_cast<double>(fitted) / static_cast<double>(all_rows),
                             options, ks),
            rows.count * rows.dims * sizeof(T)};
  for (const std::size_t k : ks)
    work.core_seconds += fitted < all_rows ? search_core_seconds(values, k) : 0;
  const bool weighted = !problem.weights.empty();
  if (options.init == Init::plus_plus && ks[0] > 1 && !options.hierarchical && options.batch == 0)
    work.bodies.push_back(seed_warm_up(shape_of(rows, trials_for(ks[0])), weighted));
  work.bodies.push_back(assign_warm_up(shape_of(rows, ks[0], options.kernel), weighted));
  return work;
}

template <Real T>
Work work_of_labelling(const StoredProblem<T>& problem, const Options& options) {
  const std::size_t values = problem.rows.count * problem.rows.dims;
  return {search_core_seconds(static_cast<double>(values), problem.start.count),
          values * sizeof(T),
          {assign_warm_up(
              shape_of(problem.rows, std::max<std::size_t>(1, problem.start.count), options.kernel),
              !problem.weights.empty())}};
}

template Work work_of_fit(const StoredProblem<float>&, std::size_t, const Options&,
                          std::span<const std::size_t>);
template Work work_of_fit(const StoredProblem<double>&, std::size_t, const Options&,
                          std::span<const std::size_t>);
template Work work_of_labelling(const StoredProblem<float>&, const Options&);
template Work work_of_labelling(const StoredProblem<double>&, const Options&);

}  // namespace coexec::kmeans
