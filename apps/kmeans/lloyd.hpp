// Lloyd's algorithm for one k: assign and update until settled.
#pragma once

#include <chrono>

#include "apps/kmeans/balance.hpp"
#include "apps/kmeans/empty_clusters.hpp"
#include "apps/kmeans/setting.hpp"
#include "apps/kmeans/stop_rule.hpp"

namespace coexec::kmeans {

template <Real T>
class Lloyd {
 public:
  Lloyd(Dataset<T>& data, std::size_t k, const Options& options, const Setting& setting,
        StopRule<T>& stop_rule)
      : data_(data),
        k_(k),
        options_(options),
        setting_(setting),
        stop_rule_(stop_rule),
        home_(data.ranks().each(data.rows().count)),
        balancer_(home_),
        work_(std::make_unique<Work>(data, k, options)) {}

  /// Goes on from where the snapshot stands.
  Result<T> run(Snapshot snapshot) {
    const std::size_t limit = options_.iterations.value_or(options_.max_iterations);
    State& state = snapshot.current;
    work_->assignment.restart(std::vector<T>(state.centroids.begin(), state.centroids.end()));
    bool moved = false;
    for (report(snapshot); state.iterations < limit && !state.converged; report(snapshot)) {
      const std::size_t left = passes_left(state.iterations, limit, snapshot.start);
      const std::vector<double> seconds = assign(left);
      const Shift shift = move_centroids();
      moved = shift.any;
      const bool may_stop = ++state.iterations == limit || !options_.iterations;
      state.converged = may_stop && stop_rule_.settled(shift.squares);
      if (options_.on_iteration)
        options_.on_iteration({snapshot.start, state.iterations, shift.squares});
      if (home_.size() > 1 && !state.converged && balancer_.learn(seconds, left - 1)) move_rows();
    }
    if (moved) work_->assignment.assign(0);
    const std::span centroids = work_->assignment.centroids();
    Result<T> result{work_->assignment.summarise(),
                     {centroids.begin(), centroids.end()},
                     state.iterations,
                     state.converged};
    if (moved_) result.labels = carry_over<Label>(result.labels, 1, balancer_.shares(), home_);
    return result;
  }

 private:
  struct Work {
    Work(Dataset<T>& data, std::size_t k, const Options& options)
        : data(data), totals(data, k), assignment(data, k, options, &totals) {}

    Dataset<T>& data;
    Totals<T> totals;
    Assignment<T> assignment;
  };

  /// This rank's rows, once they are no longer those that it read.
  struct Moved {
    SharedArray<T> values;
    SharedArray<T> weights;
    std::optional<Dataset<T>> data;
  };

  /// A guess. A fit that has not settled yet tends to run as long again.
  std::size_t passes_left(std::size_t done, std::size_t limit, std::size_t start) const {
    constexpr std::size_t usual = 20;
    const std::size_t each =
        options_.iterations ? limit : std::min(limit, std::max(usual, 2 * done));
    return each - done + (options_.starts - 1 - start) * each;
  }

  /// Returns each rank's time.
  std::vector<double> assign(std::size_t passes_left) {
    const auto began = std::chrono::steady_clock::now();
    work_->assignment.assign(passes_left);
    std::vector<double> seconds;
    const std::chrono::nanoseconds own = std::chrono::steady_clock::now() - began;
    for (const Word each : work_->totals.share(own.count()))
      seconds.push_back(1e-9 * static_cast<double>(each));
    return seconds;
  }

  Shift move_centroids() {
    Totals<T>& totals = work_->totals;
    std::vector<Label> empty;
    for (std::size_t cluster = 0; cluster < k_; ++cluster) {
      if (totals.weightless(cluster)) empty.push_back(static_cast<Label>(cluster));
    }
    Loans<T> loans;
    if (!empty.empty()) loans = refill<T>(work_->data, k_, work_->assignment.measure(), empty);
    const Rows<T> lent{loans.values.data(), loans.moves.size(), data_.rows().dims};
    totals.apply(lent, loans.weights, loans.moves);
    const Shift shift = totals.update(work_->assignment.centroids());
    // The totals must match the labels, which only a pass changes.
    for (Move& loan : loans.moves) std::swap(loan.from, loan.to);
    totals.apply(lent, loans.weights, loans.moves);
    return shift;
  }

  void report(Snapshot& snapshot) const {
    if (!setting_.on_snapshot) return;
    const std::span centroids = work_->assignment.centroids();
    snapshot.current.centroids.assign(centroids.begin(), centroids.end());
    setting_.on_snapshot(snapshot);
  }

  template <class Value>
  SharedArray<Value> carry_over(std::span<const Value> own, std::size_t width, const Shares& from,
                                const Shares& to) const {
    auto out = data_.runtime().template allocate<Value>(to[data_.ranks().rank()] * width);
    redistribute(data_.ranks(), from, to, width * sizeof(Value), own.data(), out.data());
    return out;
  }

  void move_rows() {
    const std::vector<T> centroids(work_->assignment.centroids().begin(),
                                   work_->assignment.centroids().end());
    work_.reset();
    moved_.reset();
    moved_ = std::make_unique<Moved>();
    const std::size_t dims = data_.rows().dims;
    moved_->values = carry_over(data_.rows().values(), dims, home_, balancer_.shares());
    if (data_.weighted())
      moved_->weights = carry_over(data_.weights(), 1, home_, balancer_.shares());
    const Rows<T> rows{moved_->values.data(), moved_->values.size() / dims, dims};
    work_ =
        std::make_unique<Work>(moved_->data.emplace(data_, rows, moved_->weights), k_, options_);
    work_->assignment.restart(centroids);
    if (setting_.on_move) setting_.on_move(rows.count);
  }

  Dataset<T>& data_;
  std::size_t k_;
  const Options& options_;
  const Setting& setting_;
  StopRule<T>& stop_rule_;
  Shares home_;
  Balancer balancer_;
  std::unique_ptr<Moved> moved_;
  std::unique_ptr<Work> work_;
};

}  // namespace coexec::kmeans
