// The values of k in a range: their silhouettes, and how far the best can be trusted.
#pragma once

#include "apps/cli/commands/kmeans/row_sample.hpp"
#include "apps/cli/commands/kmeans/silhouette.hpp"

namespace coexec::kmeans {

/// Fits of the sample, with the job's seed and the next ones.
constexpr std::size_t compared_starts = 5;

/// Over those starts.
struct Stability {
  double least_silhouette = 0;
  double greatest_silhouette = 0;
  double agreement = 0;    ///< The others' mean adjusted Rand index with the first.
  std::size_t picked = 0;  ///< How many of them have their best silhouette at this k.
};

struct Candidate {
  std::size_t k = 0;
  std::size_t iterations = 0;
  double inertia = 0;
  std::optional<double> silhouette;
  std::vector<Label> labels;           ///< The sample's.
  std::optional<Stability> stability;  ///< None where the sample is too small to tell.
};

/// Gives the candidates their stability, and returns a sentence for each reason to doubt that
/// `best` is the number of clusters. Unless it may `refit` the sample, it checks only the range.
std::vector<std::string> judge_choice(const Runtime& runtime, const RowSample& sample,
                                      const Silhouette& silhouette, Options options,
                                      std::span<Candidate> candidates, std::size_t best,
                                      bool refit);

}  // namespace coexec::kmeans
