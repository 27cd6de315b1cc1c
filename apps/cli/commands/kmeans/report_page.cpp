#include "apps/cli/commands/kmeans/report_page.hpp"

#include <fmt/format.h>

#include "apps/cli/commands/kmeans/principal_components.hpp"
#include "apps/cli/report/chart.hpp"
#include "apps/cli/report/words.hpp"
#include "apps/table/columns.hpp"

namespace coexec::kmeans {
namespace {

using report::counted;
using report::percent;
using report::Series;
using Shades = std::vector<std::vector<double>>;

constexpr std::size_t longest_heading = 80;

std::string scatter(const Model& model, const RowSample& sample, std::span<const Label> labels) {
  constexpr std::size_t most_named = 12;
  const Rows<double> rows = sample.rows();
  std::array<report::Axis, 2> axes{{{"", false}, {"cluster", false}}};
  std::array<std::vector<double>, 2> places{{{}, {labels.begin(), labels.end()}}};
  if (rows.dims > 2) {
    for (std::size_t j = 0; Component & component : principal_components(rows)) {
      axes.at(j).name =
          fmt::format("principal component {}: {} of variance", j + 1, percent(component.share));
      places.at(j++) = std::move(component.scores);
    }
  } else {
    const bool unit = model.metric == Metric::cosine;
    std::vector<double> values(rows.values().begin(), rows.values().end());
    if (model.scaling && !unit) values = model.scaling->restore(std::move(values));
    for (std::size_t j = 0; j < rows.dims; ++j) {
      axes.at(j).name =
          table::plain_name(model.source.columns[j]) + (unit ? ", at unit length" : "");
      places.at(j).clear();
      for (std::size_t at = j; at < values.size(); at += rows.dims)
        places.at(j).push_back(values[at]);
    }
  }
  std::vector<Series> clusters(model.k(), {"", Series::Style::dots});
  for (std::size_t i = 0; model.k() <= most_named && i < model.k(); ++i)
    clusters[i].name = std::to_string(i);
  for (std::size_t row = 0; row < rows.count; ++row)
    clusters[labels[row]].points.push_back({places[0][row], places[1][row]});
  return report::plot(rows.count < sample.all_rows()
                          ? counted(rows.count) + " of the rows, by cluster"
                          : "The rows, by cluster",
                      axes[0], axes[1], clusters);
}

std::string sizes(const Profile& profile) {
  std::vector<report::Bar> bars;
  for (const std::size_t size : profile.sizes)
    bars.push_back({fmt::format("cluster {}", bars.size()), {static_cast<double>(size)}});
  return report::bars("Sizes", "rows", {}, bars);
}

void add_sketches(report::Page& page, const Profile& profile, std::size_t k) {
  std::vector<std::pair<std::string, std::string>> items;
  for (const std::size_t size : profile.sizes) {
    const std::size_t cluster = items.size();
    items.emplace_back(
        fmt::format("Cluster {} ({})", cluster,
                    percent(static_cast<double>(size) / static_cast<double>(profile.rows))),
        profile.describe(cluster));
  }
  page.heading("What sets each cluster apart");
  if (items.size() < k)
    page.paragraph(
        fmt::format("The first {} of the {} clusters are shown.", items.size(), counted(k)));
  page.list(items);
}

/// With a line for all the rows, and one for each cluster.
Cells by_cluster(const Profile& profile) {
  Cells cells{{"cluster", "rows"}, {"all", counted(profile.rows)}};
  for (const std::size_t size : profile.sizes)
    cells.push_back({std::to_string(cells.size() - 2), counted(size)});
  return cells;
}

void add_means(report::Page& page, const Profile& profile, bool weighted) {
  constexpr std::size_t most_columns = 30;
  constexpr double deepest_shade = 2;
  Cells cells = by_cluster(profile);
  Shades shades(cells.size(), {0, 0});
  for (const std::size_t j : profile.telling_columns(most_columns)) {
    cells[0].push_back(report::shortened(table::plain_name(profile.columns[j]), longest_heading));
    cells[1].push_back(profile.rounded(profile.overall(j), j));
    for (std::size_t cluster = 0; cluster < profile.sizes.size(); ++cluster) {
      cells[cluster + 2].push_back(profile.rounded(profile.mean(cluster, j), j));
      shades[cluster + 2].push_back(profile.offset(cluster, j) / deepest_shade);
    }
  }
  page.heading("Each cluster against the overall mean");
  page.paragraph(
      fmt::format("{} in the input's units. Orange is above the overall mean and blue below, "
                  "deepest at two standard deviations.{}",
                  weighted ? "Weighted means," : "Means,",
                  profile.columns.size() > most_columns
                      ? fmt::format(" Of the {} columns, these {} differ most among the clusters.",
                                    counted(profile.columns.size()), most_columns)
                      : ""));
  page.table(cells, shades);
}

void add_category(report::Page& page, const Profile& profile, const Category& category) {
  constexpr std::size_t most_values = 10;
  constexpr double deepest_shade = 0.6;
  std::vector<Category::Value> values = category.values;
  if (values.size() > most_values) {
    Category::Value& rest = values[most_values - 1];
    for (const Category::Value& value : std::span(values).subspan(most_values)) {
      rest.share += value.share;
      std::ranges::transform(rest.shares, value.shares, rest.shares.begin(), std::plus());
    }
    rest.text = fmt::format("({} others)", values.size() - most_values + 1);
    values.resize(most_values);
  }
  Cells cells = by_cluster(profile);
  Shades shades(cells.size(), {0, 0});
  for (const Category::Value& value : values) {
    cells[0].push_back(value.text.empty() ? "(empty)"
                                          : report::shortened(value.text, longest_heading));
    cells[1].push_back(percent(value.share));
    for (std::size_t cluster = 0; cluster < profile.sizes.size(); ++cluster) {
      cells[cluster + 2].push_back(percent(value.shares[cluster]));
      shades[cluster + 2].push_back((value.shares[cluster] - value.share) / deepest_shade);
    }
  }
  page.subheading(report::shortened(category.name, longest_heading));
  page.table(cells, shades);
}

void add_categories(report::Page& page, const Profile& profile, bool weighted) {
  const Unused& unused = profile.unused;
  if (unused.categories.empty() && unused.too_varied.empty()) return;
  page.heading("Text and other columns that were not clustered");
  if (!unused.categories.empty())
    page.paragraph(fmt::format("The share of each cluster's {} that has each value.",
                               weighted ? "weight" : "rows"));
  for (const Category& category : unused.categories) add_category(page, profile, category);
  if (!unused.too_varied.empty())
    page.paragraph("Too varied to profile: " + table::list_columns(unused.too_varied) + ".");
}

std::string convergence(const Findings& findings) {
  std::vector<Series> starts;
  // Refining and capping count on from the best start, which need not be the last.
  for (Progress last; const Progress& progress : findings.history) {
    if (starts.empty() || progress.start != last.start || progress.iteration <= last.iteration)
      starts.emplace_back();
    starts.back().points.push_back({static_cast<double>(progress.iteration), progress.movement});
    last = progress;
  }
  return report::plot("Convergence", {findings.model.seen.batches > 0 ? "batch" : "iteration"},
                      {"squared movement of the centroids", false, true}, starts);
}

std::string shares(std::span<const PassStats> passes) {
  std::vector<Series> sides{{"CPU"}, {"devices"}};
  for (const PassStats& pass : passes) {
    const auto number = static_cast<double>(sides[0].points.size() + 1);
    sides[0].points.push_back({number, 100 - pass.device_share});
    sides[1].points.push_back({number, pass.device_share});
  }
  return report::plot("Who did the work", {"pass"}, {"% of the rows"}, sides);
}

void add_candidates(report::Page& page, const Findings& findings) {
  Series inertia;
  Series silhouette;
  for (const Candidate& candidate : findings.candidates) {
    const auto k = static_cast<double>(candidate.k);
    inertia.points.push_back({k, candidate.inertia});
    if (!candidate.silhouette) continue;
    const double own = *candidate.silhouette;
    const Stability stability = candidate.stability.value_or(Stability{own, own});
    silhouette.points.push_back(
        {k, own, stability.least_silhouette, stability.greatest_silhouette});
  }
  page.heading("Choosing k");
  page.paragraph(fmt::format("k = {} has the best silhouette. {}", findings.model.k(),
                             explain_stability(findings)));
  page.table(candidate_cells(findings, true));
  page.figure(report::plot("Silhouette (higher is better), and its range", {"k", false},
                           {"silhouette"}, {silhouette}));
  page.figure(report::plot("Elbow", {"k", false}, {"inertia"}, {inertia}));
}

}  // namespace

std::string report_page(const Provenance& provenance, const Findings& findings,
                        const Profile& profile, const RowSample& sample,
                        std::span<const Label> labels) {
  report::Page page("k-means of " + provenance.table.name);
  page.paragraph(lead(provenance, findings, profile));
  for (const std::string& doubt : findings.doubts) page.caution(doubt);
  if (!findings.converged) page.caution("The fit " + how_it_ended(findings) + ".");
  page.figure(scatter(findings.model, sample, labels));
  page.figure(sizes(profile));
  add_sketches(page, profile, findings.model.k());
  if (profile.has_means()) add_means(page, profile, !provenance.weights.empty());
  add_categories(page, profile, !provenance.weights.empty());
  if (!findings.candidates.empty()) add_candidates(page, findings);
  add_provenance(page, provenance, findings, profile);
  page.heading("The run");
  page.figure(convergence(findings));
  page.figure(shares(provenance.passes));
  return page.html();
}

}  // namespace coexec::kmeans
