// What `coexec kmeans` found, and how it is shown in a terminal.
#pragma once

#include "apps/cli/commands/kmeans/choice_of_k.hpp"
#include "apps/cli/commands/kmeans/model.hpp"

namespace coexec::kmeans {

struct Findings {
  Model model;
  Labelling labelling;
  bool converged = false;
  std::vector<Progress> history;
  std::vector<Candidate> candidates;  ///< Empty for a single k.
  std::vector<std::string> doubts;    ///< Of the k that was chosen.
};

using Cells = std::vector<std::vector<std::string>>;

/// Such as `converged after 5 iterations`.
std::string how_it_ended(const Findings& findings);
/// Under a header. For reading, its inertias are `rounded`.
Cells candidate_cells(const Findings& findings, bool rounded);
/// What that table's last columns are, if it has them.
std::string explain_stability(const Findings& findings);

/// Each cluster's size, if there are `sizes`, and its row of `values`, cut to fit.
std::string describe_clusters(const Model& model, std::span<const std::size_t> sizes,
                              std::span<const double> values, const std::string& remedy);
std::string describe(const Findings& findings);

}  // namespace coexec::kmeans
