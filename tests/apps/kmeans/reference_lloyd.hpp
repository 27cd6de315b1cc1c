// Seeding and Lloyd's algorithm, for reference.hpp.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "kernels/common/random.hpp"
#include "tests/apps/kmeans/answer.hpp"
#include "tests/support/exact.hpp"

namespace coexec::test::plain {

using kmeans::Init;

template <class T>
using Points = std::vector<std::vector<T>>;

inline Exact exact(double value) { return value; }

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
std::vector<T> flat(const Points<T>& points) {
  std::vector<T> values;
  for (const auto& point : points) values.insert(values.end(), point.begin(), point.end());
  return values;
}

template <Real T>
double movement(const Points<T>& from, const Points<T>& to) {
  Exact sum;
  for (std::size_t c = 0; c < from.size(); ++c) {
    for (std::size_t j = 0; j < from[c].size(); ++j) {
      const double step = static_cast<double>(to[c][j]) - from[c][j];
      sum += step * step;
    }
  }
  return rounded<double>(sum);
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

  /// Returns each cluster that took a row, with the one that lost it.
  std::vector<std::pair<std::size_t, Label>> refill(Nearest& found) const {
    std::vector<std::pair<std::size_t, Label>> taken;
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
      if (next == order.end()) break;
      taken.emplace_back(cluster, found.labels[*next]);
      --members[found.labels[*next]];
      found.labels[*next++] = static_cast<Label>(cluster);
    }
    return taken;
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
      ++answer.iterations;
      answer.converged = movement(centroids, moved) <= limit;
      centroids = moved;
    }
    answer.centroids = flat(centroids);
    return label(answer);
  }

  Points<T> centroids_of(const Answer<T>& answer) const {
    return points_of<T>({answer.centroids.data(), options.k, rows[0].size()}, Metric::euclidean);
  }

  Answer<T> with(Answer<T> answer, const Nearest& found) const {
    answer.labels = found.labels;
    answer.inertia = rounded<double>(weighted_sum(found.distances));
    return answer;
  }

  Answer<T> label(const Answer<T>& answer) const {
    return with(answer, nearest(centroids_of(answer)));
  }

  Reference only(const auto& picks) const {
    Reference some{{}, {}, options};
    for (const std::size_t row : picks) {
      some.rows.push_back(rows[row]);
      some.weights.push_back(weights[row]);
    }
    return some;
  }

  Reference sampled(std::size_t count, Random random) const {
    std::set<std::size_t> picks;
    for (std::size_t last = rows.size() - count; last < rows.size(); ++last) {
      if (!picks.insert(random.below(last, last + 1)).second) picks.insert(last);
    }
    return only(picks);
  }

  Reference with_k(std::size_t k) const {
    Reference other = *this;
    other.options.k = k;
    return other;
  }

  Points<T> rows;
  std::vector<T> weights;
  kmeans::Options options;
};

}  // namespace coexec::test::plain
