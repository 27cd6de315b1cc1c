#include <fmt/core.h>

#include "apps/cli/commands/kmeans/findings.hpp"
#include "apps/cli/report/chart.hpp"
#include "apps/cli/report/page.hpp"
#include "apps/table/columns.hpp"

namespace coexec::kmeans {
namespace {

using report::Series;

constexpr std::size_t most_clusters = 50;

std::string scatter(const table::Table& table, const Findings& findings, const RowSample& sample) {
  constexpr std::size_t most_named = 12;
  const Model& model = findings.model;
  std::vector<Series> clusters(model.k(), {"", Series::Style::dots});
  for (std::size_t i = 0; model.k() <= most_named && i < model.k(); ++i) {
    clusters[i].name = std::to_string(i);
  }
  const auto points = sample.project();
  const std::vector<Label> labels = sample.labels_of(findings.labelling);
  for (std::size_t i = 0; i < points.size(); ++i) {
    clusters[labels[i]].points.push_back({points[i][0], points[i][1]});
  }
  const auto axis = [&](std::size_t j) {
    const std::string name = model.dims() > 2    ? fmt::format("principal component {}", j + 1)
                             : j >= model.dims() ? ""
                                                 : "column " + table.columns[j].label() +
                                                       (model.scaling ? ", standardised" : "");
    return report::Axis{name, false};
  };
  return report::plot(fmt::format("{} of the rows, by cluster", points.size()), axis(0), axis(1),
                      clusters);
}

std::string sizes(const Findings& findings) {
  std::vector<report::Bar> bars;
  for (std::size_t i = 0; i < std::min(findings.model.k(), most_clusters); ++i) {
    bars.push_back(
        {fmt::format("cluster {}", i), {static_cast<double>(findings.labelling.sizes[i])}});
  }
  return report::bars("Sizes", "rows", {}, bars);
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
    if (candidate.silhouette) silhouette.points.push_back({k, *candidate.silhouette});
  }
  page.heading("Choosing k");
  page.figure(report::plot("Elbow", {"k", false}, {"inertia"}, {inertia}));
  page.figure(report::plot("Silhouette of a sample (higher is better)", {"k", false},
                           {"silhouette"}, {silhouette}));
  page.table(candidate_cells(findings));
}

}  // namespace

std::string report_page(const table::Table& table, const Findings& findings,
                        const RowSample& sample, std::span<const PassStats> passes) {
  constexpr std::size_t most_columns = 30;
  const Model& model = findings.model;
  report::Page page("k-means of " + table.name);
  page.paragraph(fmt::format("{}. {} rows; columns {}.", headline(findings), sample.all_rows(),
                             table::list_columns(table.columns)));
  page.figure(scatter(table, findings, sample));
  page.figure(sizes(findings));
  page.heading("Centroids");
  if (model.k() > most_clusters || model.dims() > most_columns) {
    page.paragraph(
        fmt::format("At most {} clusters and {} columns are shown.", most_clusters, most_columns));
  }
  page.table(cluster_cells(model, findings.labelling.sizes, most_clusters, most_columns));
  if (!findings.candidates.empty()) add_candidates(page, findings);
  if (table.files.size() > 1) {
    Cells cells{{"file", "rows"}};
    for (const auto& [name, rows] : table.files) cells.push_back({name, std::to_string(rows)});
    page.heading("Files");
    page.table(cells);
  }
  page.heading("The run");
  page.figure(convergence(findings));
  page.figure(shares(passes));
  return page.html();
}

}  // namespace coexec::kmeans
