// Refining, mini-batches, the hierarchy and the cap, for reference.hpp.
#pragma once

#include <bit>

#include "tests/apps/kmeans/reference_lloyd.hpp"

namespace coexec::test::plain {

template <Real T>
using Nearest = typename Reference<T>::Nearest;

/// The numbers below `count` in order of their keys, ties to the lowest.
std::vector<std::size_t> ordered_by(std::size_t count, auto key) {
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, key);
  return order;
}

template <Real T>
std::vector<T> part_way(std::vector<T> from, const std::vector<T>& to, double part, Metric metric) {
  for (std::size_t j = 0; j < from.size(); ++j)
    from[j] = static_cast<T>(double{from[j]} + (double{to[j]} - double{from[j]}) * part);
  return metric == Metric::cosine ? unit(from) : from;
}

/// Of w·v over one cluster's rows, where v is 1 if there are no values.
template <Real T>
double total(const Reference<T>& job, const std::vector<Label>& labels, std::size_t cluster,
             const std::vector<T>& values = {}) {
  Exact sum;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (std::cmp_equal(labels[i], cluster))
      sum += exact(job.weights[i]) * exact(values.empty() ? 1 : values[i]);
  }
  return rounded<double>(sum);
}

/// The children, and each one's parent.
template <Real T>
std::pair<Points<T>, std::vector<std::size_t>> split(const Reference<T>& job,
                                                     const Points<T>& parents,
                                                     const Nearest<T>& found, std::size_t k,
                                                     Random random) {
  Points<std::size_t> members(parents.size());
  for (const std::size_t i : ordered_by(job.rows.size(), [&](std::size_t row) {
         return -(double{job.weights[row]} * found.distances[row] /
                  static_cast<double>(1 + (random(row) >> 11)));
       })) {
    if (job.weights[i] > 0) members[found.labels[i]].push_back(i);
  }
  std::vector<double> errors;
  for (std::size_t c = 0; c < parents.size(); ++c)
    errors.push_back(total(job, found.labels, c, found.distances));
  std::vector<std::size_t> shares(parents.size(), 1);
  for (std::size_t given = parents.size(); given < k; ++given) {
    ++shares[ordered_by(parents.size(), [&](std::size_t c) {
      return std::pair(shares[c] >= members[c].size(),
                       -errors[c] / (static_cast<double>(shares[c]) + 0.5));
    })[0]];
  }
  Points<T> children;
  std::vector<std::size_t> parent_of;
  for (std::size_t c = 0; c < parents.size(); ++c) {
    for (std::size_t i = 0; i < shares[c]; ++i) {
      const bool stays = shares[c] == 1 || i >= members[c].size();
      children.push_back(
          stays ? parents[c]
                : part_way(parents[c], job.rows[members[c][i]], 0.5, job.options.metric));
      parent_of.push_back(c);
    }
  }
  return {children, parent_of};
}

template <Real T>
Points<T> merge(Points<T> centroids, std::vector<double> weights, const kmeans::Options& options) {
  const auto part = [&](std::size_t a, std::size_t b) {
    return weights[a] / (weights[a] + weights[b]);
  };
  while (centroids.size() > options.k && std::ranges::count(weights, 0) > 0) {
    centroids.erase(centroids.begin() + (std::ranges::find(weights, 0) - weights.begin()));
    weights.erase(std::ranges::find(weights, 0));
  }
  while (centroids.size() > options.k) {
    std::vector<std::pair<double, std::size_t>> cheapest(centroids.size(), {INFINITY, 0});
    for (std::size_t a = 0; a < centroids.size(); ++a) {
      for (std::size_t b = 0; b < centroids.size(); ++b) {
        const double cost = part(a, b) * weights[b] * distance(centroids[a], centroids[b]);
        if (a != b) cheapest[a] = std::min(cheapest[a], {cost, b});
      }
    }
    std::set<std::size_t> grown;
    std::set<std::size_t, std::greater<>> gone;
    for (const std::size_t a :
         ordered_by(centroids.size(), [&](std::size_t c) { return cheapest[c].first; })) {
      const std::size_t b = cheapest[a].second;
      if (centroids.size() - gone.size() == options.k || grown.contains(a) || gone.contains(b))
        continue;
      centroids[b] = part_way(centroids[b], centroids[a], part(a, b), options.metric);
      weights[b] += weights[a];
      grown.insert(b);
      gone.insert(a);
    }
    for (const std::size_t a : gone) {
      centroids.erase(centroids.begin() + static_cast<std::ptrdiff_t>(a));
      weights.erase(weights.begin() + static_cast<std::ptrdiff_t>(a));
    }
  }
  return centroids;
}

template <Real T>
Answer<T> refine(const Reference<T>& job, Answer<T> best) {
  const std::size_t k = job.options.k;
  Reference<T> brief = job;
  brief.options.iterations.reset();
  brief.options.max_iterations = 15;
  std::size_t iterations = best.iterations;
  std::size_t depth = std::min(k, std::max<std::size_t>(6, k / 8));
  for (std::size_t breath = 0; depth > 0 && best.inertia > 0 && breath < job.options.max_iterations;
       ++breath) {
    const Points<T> centroids = job.centroids_of(best);
    Reference<T> wider = brief.with_k(k + depth);
    wider.options.max_iterations = 5;
    const Random random = Random(job.options.seed).step(0).step(breath);
    const Answer<T> wide =
        wider.lloyd(split(job, centroids, job.nearest(centroids), k + depth, random).first);
    std::vector<double> weights;
    for (std::size_t c = 0; c < k + depth; ++c) weights.push_back(total(job, wide.labels, c));
    const Answer<T> tried = brief.lloyd(merge(wider.centroids_of(wide), weights, job.options));
    iterations += wide.iterations + tried.iterations;
    const double before = best.inertia;
    if (tried.inertia < before) best = tried;
    if (best.inertia > (1 - 0x1p-10) * before) depth = 2 * depth / 3;
  }
  const Answer<T> last = job.lloyd(job.centroids_of(best));
  if (last.inertia <= best.inertia) best = last;
  best.iterations = iterations + last.iterations;
  return best;
}

template <Real T>
struct Stream {
  /// Returns the batch's totals of w·s and of w.
  std::pair<double, double> update(Reference<T> batch) {
    const std::size_t k = centroids.size();
    const Metric metric = std::exchange(batch.options.metric, Metric::euclidean);
    const Nearest<T> found = batch.nearest(centroids);
    const Points<T> means = batch.means(found.labels, centroids);
    weights.resize(k);
    for (std::size_t c = 0; c < k; ++c) {
      const double weight = total(batch, found.labels, c);
      weights[c] =
          weights[c] * (static_cast<double>(updates) / static_cast<double>(updates + 1)) + weight;
      if (weight > 0) centroids[c] = part_way(centroids[c], means[c], weight / weights[c], metric);
    }
    const std::size_t rows = batch.rows.size();
    const auto inertia = rounded<double>(batch.weighted_sum(found.distances));
    const auto weight = rounded<double>(batch.weighted_sum(std::vector<T>(rows, 1)));
    if (++updates % ((2 * k + rows - 1) / rows) == 0 && weight > 0)
      replace_starved(batch, found, inertia / weight, metric);
    return {inertia, weight};
  }

  void replace_starved(const Reference<T>& batch, const Nearest<T>& found, double error,
                       Metric metric) {
    const std::size_t k = centroids.size();
    const double mean =
        std::accumulate(weights.begin(), weights.end(), 0.0) / static_cast<double>(k);
    std::vector<std::size_t> needless;
    for (std::size_t c = 0; c < k; ++c) {
      T nearest = INFINITY;
      for (std::size_t other = 0; other < k; ++other) {
        if (weights[other] >= mean / 4)
          nearest = std::min(nearest, distance(centroids[c], centroids[other]));
      }
      if (weights[c] < mean / 4 && weights[c] * nearest < mean / 4 * error) needless.push_back(c);
    }
    std::vector<std::size_t> donors = ordered_by(k, [&](std::size_t c) { return -weights[c]; });
    std::erase_if(donors, [&](std::size_t c) { return weights[c] < mean; });
    auto next = needless.begin();
    for (const std::size_t donor : donors) {
      for (std::size_t i = 0; i < batch.rows.size() && next != needless.end(); ++i) {
        if (std::cmp_not_equal(found.labels[i], donor) || batch.weights[i] == 0 ||
            found.distances[i] == 0)
          continue;
        centroids[*next] = part_way(centroids[donor], batch.rows[i], 1.0 / 64, metric);
        weights[*next++] = weights[donor] /= 2;
        break;
      }
    }
  }

  Points<T> centroids;
  std::vector<double> weights;
  std::size_t updates = 0;
};

template <Real T>
Answer<T> batches(const Reference<T>& job, const Points<T>& given, Random random,
                  std::optional<std::size_t> exactly = {}) {
  const std::size_t n = job.rows.size();
  const std::size_t k = job.options.k;
  const std::size_t size = std::min(n, job.options.batch);
  if (job.options.iterations && !exactly) exactly = *job.options.iterations * n / size;
  const std::size_t most = exactly.value_or(job.options.max_iterations * n / size);

  Reference<T> first = job.sampled(std::min(n, 3 * std::max(size, k)), random.step(0));
  while (first.rows.size() < n && first.rows.size() - std::ranges::count(first.weights, 0) < k)
    first = job.sampled(std::min(n, 2 * first.rows.size()), random.step(0));
  Stream<T> stream{given.empty() ? first.seed(random.step(1)) : given};
  if (given.empty() && most > 0 && !job.options.hierarchical && first.rows.size() >= 16 * k &&
      32 * first.rows.size() <= n) {
    first.options = {.k = k, .seed = random(3), .max_iterations = 12, .metric = job.options.metric};
    stream.centroids = first.centroids_of(refine(first, first.lloyd(stream.centroids)));
  }
  if (most > 0) stream.update(first);

  auto stride = static_cast<std::size_t>(Uint128{n} * 0x9e3779b97f4a7c15 >> 64);
  while (std::gcd(stride, n) != 1) ++stride;
  const std::size_t q = std::max<std::size_t>(
      4, (std::min(n / 4, std::max<std::size_t>(65536, 16 * k)) + size - 1) / size);
  std::pair<double, double> window;
  double last = 0;
  Answer<T> answer;
  for (std::size_t done = 1; done <= most && !answer.converged; ++done) {
    std::vector<std::size_t> picks;
    for (std::size_t place = (done - 1) * size; place < done * size; ++place)
      picks.push_back((random.step(2).below(place / n, n) + place % n * stride) % n);
    const auto [inertia, weight] = stream.update(job.only(picks));
    answer.iterations = (done * size + n - 1) / n;
    window = {window.first + inertia, window.second + weight};
    if (exactly || done % q != 0 || !std::has_single_bit(done / q) || window.second == 0) continue;
    answer.converged = done >= 4 * q && window.first / window.second >= (1 - 0x1p-5) * last;
    last = window.first / window.second;
    window = {};
  }
  answer.centroids = flat(stream.centroids);
  return job.label(answer);
}

template <Real T>
struct Cells {
  Nearest<T> nearest(std::size_t visits) const {
    Nearest<T> found;
    for (std::size_t i = 0; i < job.rows.size(); ++i) {
      std::pair<T, Label> best{INFINITY, 0};
      for (std::size_t c = 0; c < centroids.size(); ++c) {
        if (std::ranges::find(probes[i], cells[c]) - probes[i].begin() < static_cast<int>(visits))
          best = std::min(best, {distance(job.rows[i], centroids[c]), static_cast<Label>(c)});
      }
      found.labels.push_back(best.second);
      found.distances.push_back(best.first);
    }
    return found;
  }

  /// Returns the movement.
  double iterate(std::size_t visits) {
    const Reference<T> level = job.with_k(centroids.size());
    Nearest<T> found = nearest(visits);
    for (const auto& [taker, loser] : level.refill(found)) {
      if (std::ranges::count(cells, cells[taker]) > 1) cells[taker] = cells[loser];
    }
    const Points<T> before = std::exchange(centroids, level.means(found.labels, centroids));
    return movement(before, centroids);
  }

  const Reference<T>& job;
  Points<T> centroids;
  std::vector<std::size_t> cells;
  Points<std::size_t> probes;  ///< All the cells, for each row, the nearest first.
};

template <Real T>
Answer<T> hierarchy(const Reference<T>& job, Random random) {
  const kmeans::Options& options = job.options;
  std::size_t g = 1;
  while ((g + 1) * (g + 1) <= 2 * options.k) ++g;
  Reference<T> coarse = job.with_k(g);
  coarse.options.batch = 8 * g;
  Cells<T> fit{job, coarse.centroids_of(batches(coarse, {}, random, 24)),
               ordered_by(g, std::identity())};
  for (const auto& row : job.rows)
    fit.probes.push_back(
        ordered_by(g, [&](std::size_t c) { return distance(row, fit.centroids[c]); }));

  std::set levels{options.k};
  for (std::size_t size = options.k; (size /= job.rows[0].size() + 1) >= 2 * g;)
    levels.insert(size);
  for (const std::size_t size : levels) {
    auto [children, parents] =
        split(job, fit.centroids, fit.nearest(1), size, random.step(3).step(size));
    for (std::size_t& parent : parents) parent = fit.cells[parent];
    fit.centroids = children;
    fit.cells = parents;
    if (size < options.k) fit.iterate(1);
  }
  Answer<T> answer;
  while (options.iterations
             ? answer.iterations < *options.iterations
             : answer.iterations < std::min<std::size_t>(3, options.max_iterations) &&
                   !answer.converged) {
    const bool probing = answer.iterations++ > 0;
    answer.converged = fit.iterate(probing ? 3 : 1) <= job.threshold() && probing;
  }
  answer.centroids = flat(fit.centroids);
  return job.label(answer);
}

template <Real T>
bool too_full(const Reference<T>& job, const Answer<T>& answer) {
  std::vector<std::size_t> sizes(job.options.k);
  for (const Label label : answer.labels) ++sizes[label];
  return job.options.max_size > 0 && std::ranges::max(sizes) > job.options.max_size;
}

template <Real T>
Nearest<T> auction(const Reference<T>& job, const Points<T>& centroids) {
  const std::size_t n = job.rows.size();
  const std::size_t most = job.options.max_size;
  std::vector<double> prices(centroids.size());
  const auto choices = [&](std::size_t row) {
    std::vector<std::tuple<double, T, Label>> all;
    for (std::size_t c = 0; c < centroids.size(); ++c) {
      const T s = distance(job.rows[row], centroids[c]);
      all.emplace_back(double{job.weights[row]} * s + prices[c], s, static_cast<Label>(c));
    }
    std::partial_sort(all.begin(), all.begin() + 2, all.end());
    return std::pair(all[0], all[1]);
  };
  Nearest<T> found = job.nearest(centroids);
  std::vector<T> seconds;
  for (std::size_t row = 0; row < n; ++row) seconds.push_back(std::get<1>(choices(row).second));
  const Exact least = job.weighted_sum(found.distances);
  const double epsilon =
      std::min(rounded<double>(least), rounded<double>(job.weighted_sum(seconds) - least)) /
      static_cast<double>(128 * n);

  Points<std::pair<double, std::size_t>> held(centroids.size());  // With the bids' signs changed.
  std::vector<std::size_t> bidders = ordered_by(n, std::identity());
  for (std::size_t round = 0, bids = 0; !bidders.empty(); ++round) {
    const int j = static_cast<int>(std::min<std::size_t>(12, bids / n));
    const bool closing = j == 12 || round >= 4096;
    for (std::size_t c = 0; c < held.size(); ++c) {
      if (closing && held[c].size() == most) prices[c] = INFINITY;
    }
    std::ranges::sort(bidders, std::greater());
    for (std::size_t turns = closing ? std::max<std::size_t>(128, 4 * most) : n;
         turns > 0 && !bidders.empty(); --turns, ++bids) {
      const std::size_t row = bidders.back();
      bidders.pop_back();
      const auto [first, second] = choices(row);
      const auto [cost, s, c] = first;
      found.labels[row] = c;
      found.distances[row] = s;
      held[c].emplace_back(-(prices[c] + (std::get<0>(second) - cost) + std::ldexp(epsilon, j)),
                           row);
    }
    for (std::size_t c = 0; c < held.size(); ++c) {
      if (held[c].size() <= most) continue;
      std::ranges::sort(held[c]);
      for (; held[c].size() > most; held[c].pop_back()) bidders.push_back(held[c].back().second);
      prices[c] = -held[c].back().first;
    }
  }
  return found;
}

template <Real T>
Answer<T> cap(const Reference<T>& job, Answer<T> best) {
  Nearest<T> found = auction(job, job.centroids_of(best));
  best = job.with(best, found);
  for (std::size_t step = 0; step < job.options.iterations.value_or(job.options.max_iterations);
       ++step) {
    ++best.iterations;
    job.refill(found);
    const Points<T> moved = job.means(found.labels, job.centroids_of(best));
    found = auction(job, moved);
    Answer<T> next = job.with(best, found);
    next.centroids = flat(moved);
    const double before = best.inertia;
    if (next.inertia < before) best = next;
    if (next.inertia >= (1 - 0x1p-8) * before) return best;
  }
  best.converged = false;
  return best;
}

}  // namespace coexec::test::plain
