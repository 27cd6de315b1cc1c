// What `coexec kmeans` found, and how it is shown.
#pragma once

#include "apps/cli/commands/kmeans/model.hpp"
#include "apps/cli/commands/kmeans/row_sample.hpp"

namespace coexec::kmeans {

/// One value of k in a range.
struct Candidate {
  std::size_t k = 0;
  std::size_t iterations = 0;
  double inertia = 0;
  std::optional<double> silhouette;
};

struct Findings {
  Model model;
  Labelling labelling;
  bool converged = false;
  std::vector<Progress> history;
  std::vector<Candidate> candidates;  ///< Empty for a single k.
};

using Cells = std::vector<std::vector<std::string>>;

std::string headline(const Findings& findings);
/// Each cluster's size and centroid, under a header, cut to the given numbers of each.
Cells cluster_cells(const Model& model, std::span<const std::size_t> sizes,
                    std::size_t most_clusters, std::size_t most_columns);
Cells candidate_cells(const Findings& findings);

/// For a terminal.
std::string describe_clusters(const Model& model, std::span<const std::size_t> sizes);
std::string describe(const Findings& findings);
/// As HTML.
std::string report_page(const table::Table& table, const Findings& findings,
                        const RowSample& sample, std::span<const PassStats> passes);

}  // namespace coexec::kmeans
