#include "tests/apps/kmeans/reference.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "apps/distributed/collective.hpp"
#include "kernels/common/random.hpp"
#include "tests/support/exact.hpp"

namespace coexec::test {
namespace {

using kmeans::Init;

template <class T>
using Points = std::vector<std::vector<T>>;

Exact exact(double value) { return value; }

template <Real T>
T distance(const std::vector<T>& x, const std::vector<T>& c) {
  T sum = 0;
  for (std::size_t j = 0; j < x.size(); ++j) sum = std::fma(x[j] - c[j], x[j] - c[j], sum);
  return sum;
}

template <Real T>
std::vector<T> unit(std::vector<T> x) {
  double largest = 0;
  for (const T value : x) largest = std::max<double>(largest, std::abs(value));
  if (largest == 0) return x;
  const double scale = std::ldexp(1.0, -std::max(std::ilogb(largest), -1022));
  double squares = 0;
  for (const T value : x) squares += (value * scale) * (value * scale);
  for (T& value : x) value = static_cast<T>(value * scale / std::sqrt(squares));
  return x;
}

template <Real T>
Points<T> points_of(Rows<T> rows, Metric metric) {
  Points<T> points;
  for (std::size_t row = 0; row < rows.count; ++row) {
    points.emplace_back(rows[row].begin(), rows[row].end());
    if (metric == Metric::cosine) points.back() = unit(points.back());
  }
  return points;
}

template <Real T>
struct Reference {
  struct Nearest {
    std::vector<Label> labels;
    std::vector<T> distances;
  };

  Nearest nearest(const Points<T>& centroids) const {
    Nearest found;
    for (const auto& row : rows) {
      std::vector<T> all;
      for (const auto& centroid : centroids) all.push_back(distance(row, centroid));
      found.labels.push_back(static_cast<Label>(std::ranges::min_element(all) - all.begin()));
      found.distances.push_back(std::ranges::min(all));
    }
    return found;
  }

  Exact weighted_sum(const std::vector<T>& values) const {
    Exact sum;
    for (std::size_t i = 0; i < rows.size(); ++i) sum += exact(weights[i]) * exact(values[i]);
    return sum;
  }

  std::size_t pick(const std::vector<T>& values, std::uint64_t draw) const {
    const Exact total = weighted_sum(values);
    if (total == 0) return pick(std::vector<T>(rows.size(), 1), draw);
    Exact rest = total * Exact(mpz_class(static_cast<unsigned long>(draw))) * 0x1p-64;
    for (std::size_t row = 0;; ++row) {
      rest -= exact(weights[row]) * exact(values[row]);
      if (rest < 0) return row;
    }
  }

  std::vector<T> nearer(std::vector<T> distances, const std::vector<T>& centroid) const {
    for (std::size_t i = 0; i < rows.size(); ++i)
      distances[i] = std::min(distances[i], distance(rows[i], centroid));
    return distances;
  }

  Points<T> first_centroid(Random random) const {
    return {rows[pick(std::vector<T>(rows.size(), 1), random.step(0)(0))]};
  }

  Points<T> plus_plus(Random random) const {
    Points<T> centroids = first_centroid(random);
    std::vector<T> distances = nearest(centroids).distances;
    while (centroids.size() < options.k) {
      std::vector<std::tuple<Exact, int, std::size_t>> trials;
      for (int trial = 0; trial < 2 + static_cast<int>(std::log(options.k)); ++trial) {
        const std::size_t row = pick(distances, random.step(centroids.size())(trial));
        trials.emplace_back(weighted_sum(nearer(distances, rows[row])), trial, row);
      }
      centroids.push_back(rows[std::get<2>(*std::min_element(trials.begin(), trials.end()))]);
      distances = nearer(distances, centroids.back());
    }
    return centroids;
  }

  Points<T> parallel(Random random) const {
    Reference summary{first_centroid(random), {}, options};
    for (std::size_t round = 1; round <= 5; ++round) {
      const std::vector<T> distances = nearest(summary.rows).distances;
      for (std::size_t i = 0; i < options.k; ++i) {
        summary.rows.push_back(rows[pick(distances, random.step(round)(i))]);
      }
    }
    std::vector<Exact> sums(summary.rows.size());
    const std::vector<Label> owners = nearest(summary.rows).labels;
    for (std::size_t i = 0; i < rows.size(); ++i) sums[owners[i]] += exact(weights[i]);
    for (const Exact& sum : sums)
      summary.weights.push_back(rounded<T>(sum / exact(std::ranges::max(weights))));
    return summary.plus_plus(random.step(6));
  }

  Points<T> seed(Random random) const {
    if (options.init == Init::first) return {rows.begin(), rows.begin() + options.k};
    if (options.init == Init::parallel) return parallel(random);
    if (options.init != Init::random) return plus_plus(random);
    Points<T> centroids;
    for (std::vector<T> unpicked(rows.size(), 1); centroids.size() < options.k;) {
      const std::size_t row = pick(unpicked, random.step(centroids.size())(0));
      unpicked[row] = 0;
      centroids.push_back(rows[row]);
    }
    return centroids;
  }

  double threshold() const {
    Exact squares;
    for (std::size_t j = 0; j < rows[0].size(); ++j) {
      Exact sum;
      for (const auto& row : rows) sum += exact(row[j]);
      const auto mean = rounded<double>(sum / rows.size());
      for (const auto& row : rows) squares += (row[j] - mean) * (row[j] - mean);
    }
    return options.tolerance * rounded<double>(squares / (rows.size() * rows[0].size()));
  }

  void refill(Nearest& found) const {
    std::vector<std::size_t> members(options.k);
    for (std::size_t i = 0; i < rows.size(); ++i)
      members[found.labels[i]] += weights[i] > 0 ? 1 : 0;
    std::vector<std::size_t> order(rows.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(),
                             [&](std::size_t i) { return found.distances[i]; });
    auto next = order.begin();
    for (std::size_t cluster = 0; cluster < options.k; ++cluster) {
      if (members[cluster] > 0) continue;
      next = std::find_if(next, order.end(), [&](std::size_t i) {
        return weights[i] > 0 && found.distances[i] > 0 && members[found.labels[i]] > 1;
      });
      if (next == order.end()) return;
      --members[found.labels[*next]];
      found.labels[*next++] = static_cast<Label>(cluster);
    }
  }

  Points<T> means(const std::vector<Label>& labels, Points<T> centroids) const {
    Points<Exact> sums(options.k, std::vector<Exact>(rows[0].size()));
    std::vector<Exact> totals(options.k);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      totals[labels[i]] += exact(weights[i]);
      for (std::size_t j = 0; j < rows[i].size(); ++j)
        sums[labels[i]][j] += exact(weights[i]) * exact(rows[i][j]);
    }
    for (std::size_t c = 0; c < options.k; ++c) {
      if (totals[c] == 0) continue;
      for (std::size_t j = 0; j < sums[c].size(); ++j)
        centroids[c][j] = rounded<T>(sums[c][j] / totals[c]);
      if (options.metric == Metric::cosine) centroids[c] = unit(centroids[c]);
    }
    return centroids;
  }

  Answer<T> lloyd(Points<T> centroids) const {
    const double limit = threshold();
    Answer<T> answer;
    while (options.iterations ? answer.iterations < *options.iterations
                              : answer.iterations < options.max_iterations && !answer.converged) {
      Nearest found = nearest(centroids);
      refill(found);
      const Points<T> moved = means(found.labels, centroids);
      Exact movement;
      for (std::size_t c = 0; c < options.k; ++c) {
        for (std::size_t j = 0; j < moved[c].size(); ++j) {
          const double step = static_cast<double>(moved[c][j]) - centroids[c][j];
          movement += step * step;
        }
      }
      centroids = moved;
      ++answer.iterations;
      answer.converged = rounded<double>(movement) <= limit;
    }
    for (const auto& c : centroids)
      answer.centroids.insert(answer.centroids.end(), c.begin(), c.end());
    return label(answer);
  }

  Answer<T> label(Answer<T> answer) const {
    const Nearest found = nearest(
        points_of<T>({answer.centroids.data(), options.k, rows[0].size()}, Metric::euclidean));
    answer.labels = found.labels;
    answer.inertia = rounded<double>(weighted_sum(found.distances));
    return answer;
  }

  Reference sampled() const {
    std::set<std::size_t> picks;
    for (std::size_t last = rows.size() - options.sample; last < rows.size(); ++last) {
      if (!picks.insert(Random(options.seed).step(0).below(last, last + 1)).second)
        picks.insert(last);
    }
    Reference sample{{}, {}, options};
    for (const std::size_t row : picks) {
      sample.rows.push_back(rows[row]);
      sample.weights.push_back(weights[row]);
    }
    return sample;
  }

  Points<T> rows;
  std::vector<T> weights;
  kmeans::Options options;
};

}  // namespace

template <Real T>
Answer<T> reference(const kmeans::Problem<T>& problem, const kmeans::Options& options) {
  Reference<T> all{points_of(problem.rows, options.metric),
                   {problem.weights.begin(), problem.weights.end()},
                   options};
  all.weights.resize(problem.rows.count, 1);
  const Reference<T> fitted = options.sample > 0 ? all.sampled() : all;
  Answer<T> best;
  for (std::size_t start = 0; start < options.starts; ++start) {
    const Answer<T> answer =
        fitted.lloyd(problem.start.count > 0 ? points_of(problem.start, options.metric)
                                             : fitted.seed(Random(options.seed).step(start + 1)));
    if (start == 0 || answer.inertia < best.inertia) best = answer;
  }
  return all.label(best);
}

template <Real T>
Answer<T> reference_prediction(const kmeans::Problem<T>& problem, Metric metric) {
  const double tolerance =
      2 * (std::numeric_limits<T>::epsilon() + (problem.rows.dims + 2.0) * 0x1p-52);
  Answer<T> answer;
  for (std::vector<T> centroid : points_of(problem.start, Metric::euclidean)) {
    double squares = 0;
    for (const double value : centroid) squares += value * value;
    if (metric == Metric::cosine && std::abs(squares - 1) > tolerance) centroid = unit(centroid);
    answer.centroids.insert(answer.centroids.end(), centroid.begin(), centroid.end());
  }
  const Reference<T> all{points_of(problem.rows, metric),
                         std::vector<T>(problem.rows.count, 1),
                         {.k = problem.start.count}};
  return all.label(answer);
}

template <Real T>
void expect_answer(const Answer<T>& expected, const Runtime& runtime,
                   const kmeans::Problem<T>& problem, const kmeans::Options& options) {
  const kmeans::Result<T> result = kmeans::fit(runtime, problem, options);
  EXPECT_TRUE(bytes_of<T>(result.centroids) == bytes_of<T>(expected.centroids));
  EXPECT_TRUE(bytes_of<Label>(result.labels) == bytes_of<Label>(expected.labels));
  EXPECT_EQ(result.inertia, expected.inertia);
  EXPECT_EQ(result.iterations, expected.iterations);
  EXPECT_EQ(result.converged, expected.converged);
}

template Answer<float> reference(const kmeans::Problem<float>&, const kmeans::Options&);
template Answer<double> reference(const kmeans::Problem<double>&, const kmeans::Options&);
template Answer<float> reference_prediction(const kmeans::Problem<float>&, Metric);
template Answer<double> reference_prediction(const kmeans::Problem<double>&, Metric);
template void expect_answer(const Answer<float>&, const Runtime&, const kmeans::Problem<float>&,
                            const kmeans::Options&);
template void expect_answer(const Answer<double>&, const Runtime&, const kmeans::Problem<double>&,
                            const kmeans::Options&);

}  // namespace coexec::test
