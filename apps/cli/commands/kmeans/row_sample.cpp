#include "apps/cli/commands/kmeans/row_sample.hpp"

#include "apps/kmeans/seeding.hpp"

namespace coexec::kmeans {

template <Real T>
RowSample::RowSample(const Runtime& runtime, const StoredProblem<T>& problem,
                     const Options& options, const Collective& ranks)
    : runtime_(runtime),
      ranks_(ranks),
      place_(ranks.place(problem.rows.count)),
      picks_(sample_rows(place_.all, std::min(place_.all, most_rows), Random(~options.seed))),
      deviations_(problem.rows.dims) {
  const std::vector<T> picked = fetch_rows(runtime, ranks, problem.rows, place_, picks_);
  values_.assign(picked.begin(), picked.end());
  if (ranks.place(problem.weights.size()).all > 0)
    std::ranges::copy(pick(problem.weights), std::back_inserter(weights_));
  const std::size_t dims = deviations_.size();
  std::vector<double> means(dims);
  double total = 0;
  for (std::size_t row = 0; row < picks_.size(); ++row) {
    const std::span values = std::span(values_).subspan(row * dims, dims);
    const double weight = weights_.empty() ? 1 : weights_[row];
    const double part = weight / (total += weight);
    for (std::size_t j = 0; j < dims && weight > 0; ++j) {
      const double surprise = values[j] - means[j];
      means[j] += part * surprise;
      deviations_[j] = (1 - part) * (deviations_[j] + part * surprise * surprise);
    }
    if (options.metric == Metric::cosine) normalise<double>(values, values);
  }
  for (double& deviation : deviations_) deviation = std::sqrt(deviation);
}

template RowSample::RowSample(const Runtime&, const StoredProblem<float>&, const Options&,
                              const Collective&);
template RowSample::RowSample(const Runtime&, const StoredProblem<double>&, const Options&,
                              const Collective&);

}  // namespace coexec::kmeans
