#include "apps/cli/commands/kmeans/profile.hpp"

#include <fmt/format.h>

#include "apps/cli/report/words.hpp"
#include "apps/kmeans/cluster_means.hpp"
#include "apps/table/columns.hpp"

namespace coexec::kmeans {

template <Real T>
std::vector<double> plain_means(const Runtime& runtime, const Model& model, StoredRows<T> rows,
                                std::span<const T> weights, std::span<const Label> labels,
                                std::initializer_list<std::size_t> counts,
                                const Collective& ranks) try {
  const Dataset<T> data(runtime, rows, weights, Metric::euclidean, ranks);
  std::vector<double> all;
  for (const std::size_t count : counts) {
    std::vector<T> means = cluster_means(data, labels, count);
    if (model.scaling) means = model.scaling->restore(std::move(means));
    all.insert(all.end(), means.begin(), means.end());
  }
  return all;
} catch (const BadData&) {
  return {};
}

template std::vector<double> plain_means(const Runtime&, const Model&, StoredRows<float>,
                                         std::span<const float>, std::span<const Label>,
                                         std::initializer_list<std::size_t>, const Collective&);
template std::vector<double> plain_means(const Runtime&, const Model&, StoredRows<double>,
                                         std::span<const double>, std::span<const Label>,
                                         std::initializer_list<std::size_t>, const Collective&);

Profile::Profile(const Model& model, std::span<const std::size_t> all_sizes,
                 std::vector<double> all_means, const RowSample& sample, Unused left_out)
    : columns(model.source.columns),
      sizes(all_sizes.first(std::min(all_sizes.size(), most_clusters))),
      rows(sample.all_rows()),
      means(std::move(all_means)),
      deviations(sample.deviations().begin(), sample.deviations().end()),
      unused(std::move(left_out)) {
  for (std::size_t j = 0; j < deviations.size() && has_means(); ++j) {
    // A sample may miss a small cluster that lies far out. Sizes tell that only of rows that count
    // alike.
    double between = 0;
    for (std::size_t cluster = 0; cluster < sizes.size(); ++cluster) {
      const double gap = mean(cluster, j) - overall(j);
      if (!std::isnan(gap)) between += gap * gap * static_cast<double>(sizes[cluster]);
    }
    const double sampled = deviations[j] * (model.scaling ? model.scaling->scales[j] : 1);
    const bool trusted = sampled > 0 && !sample.weights().empty();
    deviations[j] =
        trusted ? sampled : std::max(sampled, std::sqrt(between / static_cast<double>(rows)));
    if (deviations[j] <= 0x1p-46 * std::abs(overall(j))) deviations[j] = 0;
  }
}

double Profile::offset(std::size_t cluster, std::size_t column) const {
  const double offset = (mean(cluster, column) - overall(column)) / deviations[column];
  return std::isfinite(offset) ? offset : 0;
}

std::string Profile::rounded(double value, std::size_t column) const {
  return report::rounded(value, deviations[column] > 0 ? deviations[column] : value);
}

std::vector<std::size_t> Profile::telling_columns(std::size_t most) const {
  std::vector<double> between(deviations.size());
  for (std::size_t j = 0; j < between.size(); ++j) {
    for (std::size_t cluster = 0; cluster < sizes.size(); ++cluster)
      between[j] += static_cast<double>(sizes[cluster]) * std::pow(offset(cluster, j), 2);
  }
  table::Picks picks = table::all_columns(between.size());
  std::ranges::stable_sort(picks, std::greater(), [&](std::size_t j) { return between[j]; });
  picks.resize(std::min(most, picks.size()));
  std::ranges::sort(picks);
  return picks;
}

std::string Profile::describe(std::size_t cluster) const {
  constexpr std::size_t most_measures = 3;
  constexpr std::size_t most_values = 2;
  constexpr double clear_offset = 0.5;
  constexpr double clear_excess = 0.2;
  if (sizes[cluster] == 0) return "It has no rows.";
  std::vector<std::string> parts;
  table::Picks order = table::all_columns(has_means() ? deviations.size() : 0);
  const auto size = [&](std::size_t j) { return std::abs(offset(cluster, j)); };
  std::ranges::stable_sort(order, std::greater(), size);
  for (const std::size_t j : order) {
    if (parts.size() == most_measures || size(j) < clear_offset) break;
    parts.push_back(fmt::format("{} {} ({} against {})", offset(cluster, j) > 0 ? "high" : "low",
                                report::in_sentence(table::plain_name(columns[j])),
                                rounded(mean(cluster, j), j), rounded(overall(j), j)));
  }

  std::vector<std::pair<double, std::string>> excesses;
  for (const Category& category : unused.categories) {
    const auto excess = [&](const Category::Value& value) {
      return value.shares[cluster] - value.share;
    };
    const Category::Value& value = *std::ranges::max_element(category.values, {}, excess);
    // Three standard errors, since some value of a few rows is always common by chance.
    const double chance =
        3 * std::sqrt(value.share * (1 - value.share) / static_cast<double>(sizes[cluster]));
    const double holders = value.shares[cluster] * static_cast<double>(sizes[cluster]);
    if (!(excess(value) >= std::max(clear_excess, chance)) || holders < 2.5) continue;
    excesses.emplace_back(
        excess(value),
        fmt::format("{} is {} {} ({} against {})", report::in_sentence(category.name),
                    value.shares[cluster] > 0.5 ? "mostly" : "often",
                    value.text.empty() ? "empty" : report::in_sentence(value.text),
                    report::percent(value.shares[cluster]), report::percent(value.share)));
  }
  std::ranges::sort(excesses, std::greater());
  for (std::size_t i = 0; i < std::min(most_values, excesses.size()); ++i)
    parts.push_back(excesses[i].second);
  if (parts.empty()) return "No column sets it apart: each is near the overall mean.";
  return fmt::format("{}.", fmt::join(parts, "; "));
}

}  // namespace coexec::kmeans
