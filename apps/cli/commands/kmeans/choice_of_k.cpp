#include "apps/cli/commands/kmeans/choice_of_k.hpp"

#include <fmt/format.h>

#include "kernels/common/random.hpp"

namespace coexec::kmeans {
namespace {

/// With fewer rows to a cluster, a fit of the sample says little about one of all the rows.
constexpr std::size_t rows_for_a_cluster = 10;

/// If the sample is `whole`, the real fit is the first start. Otherwise it is left out, since it
/// differs from the others by its rows as well as by its seed.
void compare_starts(const Runtime& runtime, const Problem<double>& sample, bool whole,
                    const Silhouette& silhouette, Options options,
                    std::span<Candidate* const> candidates) {
  std::vector<std::size_t> ks;
  std::vector<Stability> found;
  for (const Candidate* candidate : candidates) {
    ks.push_back(candidate->k);
    found.push_back({*candidate->silhouette, *candidate->silhouette});
  }
  for (std::size_t start = 0; start < compared_starts; ++start, ++options.seed) {
    std::vector<double> scores;
    const auto take = [&](const Result<double>& fit) {
      std::vector<Label>& first = candidates[scores.size()]->labels;
      Stability& stability = found[scores.size()];
      const double score = scores.emplace_back(silhouette(fit.labels).value_or(0));
      stability.least_silhouette = std::min(stability.least_silhouette, score);
      stability.greatest_silhouette = std::max(stability.greatest_silhouette, score);
      if (start == 0) return first.assign(fit.labels.begin(), fit.labels.end());
      stability.agreement += adjusted_rand_index(first, fit.labels) / (compared_starts - 1);
    };
    if (start > 0 || !whole) fit_each<double>(runtime, sample, options, ks, take);
    while (scores.size() < ks.size()) scores.push_back(*candidates[scores.size()]->silhouette);
    ++found[std::ranges::max_element(scores) - scores.begin()].picked;
  }
  for (std::size_t i = 0; i < found.size(); ++i) candidates[i]->stability = found[i];
}

/// What k clusters score in one normal cloud with the rows' covariance. Each of its
/// points is the sum of the centred rows with normal weights.
double silhouette_of_a_cloud(const Runtime& runtime, Rows<double> rows, std::size_t k) {
  const std::size_t count =
      std::max(k * rows_for_a_cluster, std::clamp<std::size_t>(rows.count, 50, 400));
  const double size = std::sqrt(static_cast<double>(rows.count));
  std::vector<double> cloud(count * rows.dims);
  runtime.for_each(count, 8, [&](Range some) {
    std::vector<double> weights(rows.count);
    for (std::size_t point = some.begin; point < some.end; ++point) {
      for (std::size_t row = 0; row < rows.count; ++row)
        weights[row] = near_normal(Random(point)(row)) / size;
      // Weights that add up to zero centre the rows.
      const double mean =
          std::reduce(weights.begin(), weights.end()) / static_cast<double>(rows.count);
      double* sum = &cloud[point * rows.dims];
      for (std::size_t row = 0; row < rows.count; ++row) {
        const double weight = weights[row] - mean;
        std::transform(sum, sum + rows.dims, rows[row].begin(), sum,
                       [weight](double a, double x) { return a + weight * x; });
      }
    }
  });
  const Rows<double> points = rows_of(cloud, rows.dims);
  return Silhouette(runtime, points)(fit<double>(runtime, {points}, {.k = k}).labels).value_or(0);
}

/// No fixed limit will do: in two columns any cloud scores 0.3, and in a hundred, clusters that
/// never touch may score 0.15.
std::string doubt_of_structure(const Runtime& runtime, Rows<double> rows, const Candidate& best) {
  // An even spread of points scores up to this much above a normal cloud.
  constexpr double margin = 0.1;
  constexpr double steady = 0.95;
  if (best.k * rows_for_a_cluster > RowSample::most_rows) return {};
  const double cloud = silhouette_of_a_cloud(runtime, rows, best.k);
  const bool found_again = best.stability && best.stability->agreement >= steady;
  if (*best.silhouette > cloud + margin || (found_again && *best.silhouette > 3 * std::abs(cloud)))
    return {};
  return fmt::format(
      "There is no clear structure: the best silhouette is {:.2f}, and one cloud of the same "
      "shape, with no clusters, gets {:.2f}.",
      *best.silhouette, cloud);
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
        "may steady them.",
        best.k);
  }
  std::vector<std::size_t> picks;
  for (const Candidate& candidate : candidates)
    picks.insert(picks.end(), candidate.stability.value_or(Stability()).picked, candidate.k);
  if (picks.front() == picks.back())
    return fmt::format("On the sample alone, every start picks k = {}.", picks[0]);
  return fmt::format(
      "The best k changes with the seed: {} starts pick k = {}. A higher --n-init may steady it.",
      compared_starts, fmt::join(picks, ", "));
}

}  // namespace

std::vector<std::string> judge_choice(const Runtime& runtime, const RowSample& sample,
                                      const Silhouette& silhouette, Options options,
                                      std::span<Candidate> candidates, std::size_t best,
                                      bool refit) {
  const Candidate& chosen = *std::ranges::find(candidates, best, &Candidate::k);
  if (!chosen.silhouette)
    return {"There is no clear structure: every k leaves the sample in one cluster."};
  const Rows<double> rows = sample.rows();
  const std::size_t all = sample.all_rows();
  const auto can_tell = [&](const Candidate& candidate) {
    return candidate.silhouette &&
           (rows.count == all || candidate.k * rows_for_a_cluster <= rows.count);
  };
  std::vector<Candidate*> judged;
  for (Candidate& candidate : candidates) {
    if (can_tell(candidate)) judged.push_back(&candidate);
  }
  options.on_iteration = nullptr;
  options.max_size =
      static_cast<std::size_t>((Uint128{options.max_size} * rows.count + all - 1) / all);

  std::string structure;
  try {
    if (refit) {
      // These fits are no part of the job: its passes, its devices or its warnings.
      const Runtime apart({.device = "none",
                           .threads = runtime.workers(),
                           .log = [](Severity, std::string_view) {}});
      if (can_tell(chosen))
        compare_starts(apart, {rows, sample.weights()}, rows.count == all, silhouette, options,
                       judged);
      structure = doubt_of_structure(apart, rows, chosen);
    }
  } catch (const Error& error) {
    runtime.log(Severity::notice,
                std::string("the choice of k could not be checked on the sample: ") + error.what());
  }
  std::vector<std::string> doubts{structure, doubt_of_range(candidates, best),
                                  doubt_of_seed(candidates, chosen)};
  std::erase(doubts, "");
  return doubts;
}

}  // namespace coexec::kmeans
