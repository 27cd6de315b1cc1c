#include "apps/cli/commands/kmeans/row_sample.hpp"

#include "apps/kmeans/seeding.hpp"

namespace coexec::kmeans {

RowSample::RowSample(const Runtime& runtime, const table::Table& table, const Options& options,
                     const Collective& ranks)
    : runtime_(runtime),
      ranks_(ranks),
      place_(ranks.place(table.rows)),
      picks_(sample_rows(place_.all, std::min(place_.all, most_rows), Random(~options.seed))),
      deviations_(table.columns.size()) {
  table.visit_stored([&](auto all) {
    const auto values = fetch_rows(runtime, ranks, all, place_, picks_);
    values_.assign(values.begin(), values.end());
  });
  const std::size_t dims = deviations_.size();
  std::vector<double> means(dims);
  for (std::size_t row = 0; row < picks_.size(); ++row) {
    const std::span values = std::span(values_).subspan(row * dims, dims);
    for (std::size_t j = 0; j < dims; ++j) {
      const double surprise = values[j] - means[j];
      means[j] += surprise / static_cast<double>(row + 1);
      deviations_[j] += surprise * (values[j] - means[j]) / static_cast<double>(picks_.size());
    }
    if (options.metric == Metric::cosine) normalise<double>(values, values);
  }
  for (double& deviation : deviations_) deviation = std::sqrt(deviation);
}

}  // namespace coexec::kmeans
