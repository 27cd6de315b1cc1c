#include "apps/cli/commands/kmeans/row_sample.hpp"

#include <numeric>

#include "apps/kmeans/seeding.hpp"
#include "kernels/distance/distance.hpp"

namespace coexec::kmeans {
namespace {

double dot(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// By power iteration. The rows must be centred.
std::vector<double> main_axis(Rows<double> rows) {
  constexpr int iterations = 30;
  std::vector<double> axis(rows.dims);
  for (std::size_t j = 0; j < rows.dims; ++j)
    axis[j] = static_cast<double>(Random(0)(j)) * 0x1p-63 - 1;
  for (int iteration = 0; iteration < iterations; ++iteration) {
    std::vector<double> next(rows.dims);
    for (std::size_t row = 0; row < rows.count; ++row) {
      const double along = dot(rows[row], axis) / static_cast<double>(rows.count);
      for (std::size_t j = 0; j < rows.dims; ++j) next[j] += along * rows[row][j];
    }
    normalise<double>(next, axis);
  }
  return axis;
}

}  // namespace

RowSample::RowSample(const Runtime& runtime, const table::Table& table, const Options& options,
                     const Collective& ranks)
    : runtime_(runtime),
      ranks_(ranks),
      place_(ranks.place(table.rows)),
      picks_(sample_rows(place_.all, std::min(place_.all, most_rows), Random(~options.seed))),
      dims_(table.columns.size()) {
  table.visit_stored([&](auto all) {
    const auto values = fetch_rows(runtime, ranks, all, place_, picks_);
    values_.assign(values.begin(), values.end());
  });
  for (std::size_t row = 0; options.metric == Metric::cosine && row < picks_.size(); ++row) {
    normalise(rows()[row], std::span(values_).subspan(row * dims_));
  }
}

std::vector<Label> RowSample::labels_of(const Labelling& labelling) const {
  return fetch_rows(runtime_, ranks_,
                    Rows<Label>{labelling.labels.data(), labelling.labels.size(), 1}, place_,
                    picks_);
}

std::optional<double> RowSample::silhouette(const Labelling& labelling) {
  const std::size_t count = picks_.size();
  if (distances_.empty()) {
    distances_.resize(count * count);
    runtime_.for_each(count, 256, [&](Range some) {
      const std::span out = std::span(distances_).subspan(some.begin * count, some.size() * count);
      distance_kernels<double>().all_pairs(rows(), rows().slice(some), out.data());
      for (double& distance : out) distance = std::sqrt(distance);
    });
  }
  const std::vector<Label> labels = labels_of(labelling);
  std::vector<double> members(labelling.sizes.size());
  for (const Label label : labels) ++members[label];
  if (members[labels[0]] == static_cast<double>(count)) return std::nullopt;

  double total = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const auto own = static_cast<std::size_t>(labels[i]);
    if (members[own] == 1) continue;
    std::vector<double> sums(members.size());
    for (std::size_t j = 0; j < count; ++j) sums[labels[j]] += distances_[i * count + j];
    const double within = sums[own] / (members[own] - 1);
    double between = std::numeric_limits<double>::infinity();
    for (std::size_t other = 0; other < members.size(); ++other) {
      if (other != own && members[other] > 0)
        between = std::min(between, sums[other] / members[other]);
    }
    if (within != between) total += (between - within) / std::max(within, between);
  }
  return total / static_cast<double>(count);
}

std::vector<std::array<double, 2>> RowSample::project() const {
  const std::size_t count = picks_.size();
  std::vector<std::array<double, 2>> points(count);
  if (dims_ <= 2) {
    for (std::size_t row = 0; row < count; ++row)
      std::ranges::copy(rows()[row], points[row].begin());
    return points;
  }
  std::vector<double> rest = values_;
  std::vector<double> mean(dims_);
  for (std::size_t i = 0; i < rest.size(); ++i)
    mean[i % dims_] += rest[i] / static_cast<double>(count);
  for (std::size_t i = 0; i < rest.size(); ++i) rest[i] -= mean[i % dims_];
  const Rows<double> centred{rest.data(), count, dims_};
  for (std::size_t component = 0; component < 2; ++component) {
    const std::vector<double> axis = main_axis(centred);
    for (std::size_t row = 0; row < count; ++row) {
      const double along = points[row].at(component) = dot(centred[row], axis);
      for (std::size_t j = 0; j < dims_; ++j) rest[row * dims_ + j] -= along * axis[j];
    }
  }
  return points;
}

}  // namespace coexec::kmeans
