#include "apps/cli/commands/kmeans/choice_of_k.hpp"

#include <fmt/format.h>

namespace coexec::kmeans {
namespace {

/// With fewer rows to a cluster, a fit of the sample says little about one of all the rows.
constexpr std::size_t rows_for_a_cluster = 10;

void compare_starts(const Runtime& runtime, const Problem<double>& sample,
                    const Silhouette& silhouette, Options options,
                    std::span<Candidate* const> candidates) {
  std::vector<std::size_t> ks;
  for (Candidate* candidate : candidates) {
    ks.push_back(candidate->k);
    candidate->stability = {*candidate->silhouette, *candidate->silhouette};
  }
  ++std::ranges::max(candidates, {}, &Candidate::silhouette)->stability->picked;
  for (std::size_t start = 1; start < compared_starts; ++start) {
    ++options.seed;
    std::vector<double> scores;
    fit_each<double>(runtime, sample, options, ks, [&](const Result<double>& fit) {
      Candidate& candidate = *candidates[scores.size()];
      Stability& stability = *candidate.stability;
      const double score = scores.emplace_back(silhouette(fit.labels).value_or(0));
      stability.least_silhouette = std::min(stability.least_silhouette, score);
      stability.greatest_silhouette = std::max(stability.greatest_silhouette, score);
      stability.agreement +=
          adjusted_rand_index(candidate.labels, fit.labels) / (compared_starts - 1);
    });
    ++candidates[std::ranges::max_element(scores) - scores.begin()]->stability->picked;
  }
}

/// What k clusters score in one cloud with the rows' covariance. Each of its points is a sum of
/// centred rows with random weights, and so is nearly normal.
double silhouette_of_a_cloud(const Runtime& runtime, Rows<double> rows, std::size_t k) {
  constexpr std::size_t terms = 16;
  const std::size_t count =
      std::max(k * rows_for_a_cluster, std::clamp<std::size_t>(rows.count, 50, 500));
  std::vector<double> mean(rows.dims);
  for (std::size_t at = 0; at < rows.values().size(); ++at)
    mean[at % rows.dims] += rows.values()[at] / static_cast<double>(rows.count);
  std::vector<double> cloud(count * rows.dims);
  for (std::size_t term = 0; term < count * terms; ++term) {
    const std::span row = rows[Random(0).below(term, rows.count)];
    const double weight = (static_cast<double>(Random(1)(term)) * 0x1p-63 - 1) / terms;
    for (std::size_t j = 0; j < rows.dims; ++j)
      cloud[term / terms * rows.dims + j] += weight * (row[j] - mean[j]);
  }
  const Rows<double> points = rows_of(cloud, rows.dims);
  return Silhouette(runtime, points)(fit<double>(runtime, {points}, {.k = k}).labels).value_or(0);
}

std::string doubt_of_structure(const Runtime& runtime, Rows<double> rows, const Candidate& best) {
  // Kaufman and Rousseeuw's limit. In few columns any cloud passes it, and an even spread of
  // points scores up to the margin above a normal one.
  constexpr double weak = 0.25;
  constexpr double margin = 0.1;
  const std::string start =
      fmt::format("There is no clear structure: the best silhouette is {:.2f}", *best.silhouette);
  if (*best.silhouette <= weak) return start + ", so the clusters overlap.";
  if (best.k * rows_for_a_cluster > RowSample::most_rows) return {};
  const double cloud = silhouette_of_a_cloud(runtime, rows, best.k);
  if (*best.silhouette > cloud + margin) return {};
  return start +
         fmt::format(", and one cloud of the same shape, with no clusters, gets {:.2f}.", cloud);
}

std::string doubt_of_range(std::span<const Candidate> candidates, std::size_t best) {
  if (best == candidates.back().k)
    return fmt::format("k = {} is at the end of the range, so a larger k may be better.", best);
  if (best != std::ranges::find_if(candidates, [](const auto& one) { return one.k > 1; })->k)
    return {};
  if (best > 2)
    return fmt::format("k = {} is at the end of the range, so a smaller k may be better.", best);
  return "k = 2 is at the end of the range: a silhouette cannot compare it with one cluster, and "
         "the two may have parts.";
}

std::string doubt_of_seed(std::span<const Candidate> candidates, const Candidate& best) {
  constexpr double alike = 0.8;
  if (!best.stability) return {};
  if (best.stability->picked == compared_starts) {
    if (best.stability->agreement >= alike) return {};
    return fmt::format(
        "Every start picks k = {}, but their clusters differ with the seed. A higher --n-init "
        "steadies them.",
        best.k);
  }
  std::vector<std::size_t> picks;
  for (const Candidate& candidate : candidates)
    picks.insert(picks.end(), candidate.stability.value_or(Stability()).picked, candidate.k);
  return fmt::format(
      "The best k changes with the seed: {} starts pick k = {}. A higher --n-init may steady it.",
      compared_starts, fmt::join(picks, ", "));
}

}  // namespace

std::vector<std::string> judge_choice(const Runtime& runtime, const RowSample& sample,
                                      const Silhouette& silhouette, std::span<const double> weights,
                                      Options options, std::span<Candidate> candidates,
                                      std::size_t best) {
  const Candidate& chosen = *std::ranges::find(candidates, best, &Candidate::k);
  if (!chosen.silhouette)
    return {"There is no clear structure: every k leaves the sample in one cluster."};
  const Rows<double> rows = sample.rows();
  const std::size_t all = sample.all_rows();
  std::vector<Candidate*> judged;
  for (Candidate& candidate : candidates) {
    if (candidate.silhouette &&
        (rows.count == all || candidate.k * rows_for_a_cluster <= rows.count))
      judged.push_back(&candidate);
  }
  options.on_iteration = nullptr;
  options.sample = 0;
  options.max_size =
      static_cast<std::size_t>((Uint128{options.max_size} * rows.count + all - 1) / all);
  if (options.init == Init::first) options.init = Init::automatic;
  // These fits are no part of the job: its passes, its devices or its warnings.
  const Runtime apart(
      {.device = "none", .threads = runtime.workers(), .log = [](Severity, std::string_view) {}});
  if (!judged.empty() && (weights.empty() || std::ranges::max(weights) > 0))
    compare_starts(apart, {rows, weights}, silhouette, options, judged);

  std::vector<std::string> doubts{doubt_of_structure(apart, rows, chosen),
                                  doubt_of_range(candidates, best),
                                  doubt_of_seed(candidates, chosen)};
  std::erase(doubts, "");
  return doubts;
}

}  // namespace coexec::kmeans
