// Greedy k-means++: each step draws a few candidates by squared distance, and keeps the one that
// lowers the inertia most.
#include <numeric>

#include "apps/kmeans/residence.hpp"
#include "apps/kmeans/resident_trials.hpp"
#include "apps/kmeans/sampler.hpp"
#include "apps/kmeans/seeding.hpp"
#include "apps/kmeans/stop_rule.hpp"
#include "apps/kmeans/trial_filter.hpp"
#include "kernels/common/float_mode.hpp"
#include "kernels/distance/stored.hpp"

namespace coexec::kmeans {
namespace {

template <Real T>
class PlusPlus {
 public:
  PlusPlus(Dataset<T>& data, std::size_t k, const Options& options)
      : data_(data),
        rows_(data.rows()),
        k_(k),
        trials_(trials_for(k)),
        later_passes_(likely_iterations(options)),
        prune_(options.prune && options.kernel != Kernel::plain),
        filter_(data, k, trials_, options.kernel),
        nearest_(data, 0),
        owners_(data.runtime().template allocate<Label>(rows_.count)),
        marks_(data.runtime().template allocate<std::uint32_t>(rows_.count)),
        candidates_(trials_ * rows_.dims),
        nearest_array_(data.runtime().input(nearest_.values())),
        candidates_array_(data.runtime().broadcast(candidates_)),
        gains_(data.runtime().template partial<Word>(trials_ * ExactSum::word_count)),
        loop_(data.runtime().loop(
            rows_.count, in_standard_mode([this](const Chunk& chunk) { try_candidates(chunk); }),
            data.shared() ? seed_body(shape_of(rows_, trials_), data.weighted(),
                                      kernel(data.runtime().output(marks_)))
                          : DeviceBody(),
            {.name = "seed",
             .grain = filter_.grain(),
             .chunk = data.chunk(trials_),
             .arrays = {gains_},
             .begin_on_cpu = [this] { prepare_cpu(); }})) {}

  std::vector<std::size_t> run(Random random) {
    in_steps(data_.runtime(), marks_.size(), light_chunk(1),
             [&](Range some) { std::fill_n(&marks_[some.begin], some.size(), 1); });
    const std::size_t first = pick_by_weight(data_, random.step(0));
    accept(first, data_.fetch({first}), 0);
    for (double host_seconds = 0; picks_.size() < k_;) {
      loop_.expect(k_ - picks_.size() + later_passes_);
      if (begins_to_reside(host_seconds)) {
        run_resident(random);
        continue;
      }
      const auto began = std::chrono::steady_clock::now();
      propose(nearest_.pick(random.step(picks_.size()), trials_));
      const PassStats pass = loop_.run();
      const std::size_t best = best_trial();
      accept(drawn_[best], candidates()[best], best);
      host_seconds = seconds_since(began) - pass.seconds - pass.startup_seconds;
    }
    return picks_;
  }

 private:
  struct alignas(64) Scratch {
    BytePairs pairs;
    std::vector<T> distances;
  };

  seed_cl::TryCandidates kernel(const BufferParameter& marks) const {
    return {.rows = data_.rows_array(),
            .weights = data_.weights_parameter(),
            .nearest = nearest_array_,
            .candidates = candidates_array_,
            .trials = static_cast<std::uint32_t>(trials_),
            .candidates_may_underflow = may_underflow_,
            .marks = marks,
            .tried = no_buffer,
            .gains = gains_};
  }

  void propose(std::vector<std::size_t> drawn) {
    drawn_ = std::move(drawn);
    std::ranges::copy(data_.fetch(drawn_), candidates_.begin());
    candidates_array_.changed();
    may_underflow_.set(may_underflow<T>(candidates_) ? 1 : 0);
  }

  /// It is the shared loop that has timed the sides.
  bool begins_to_reside(double host_seconds) {
    if (!may_reside_ || !loop_.pin(host_seconds)) return false;
    loop_.unpin();
    if (!resident_) resident_.emplace(data_, trials_, kernel(no_buffer));
    return resident_->pin();
  }

  /// To the last centroid, unless the device fails. The host repeats its first draws, as a check.
  void run_resident(Random random) {
    const std::size_t checked = picks_.size() + 1;
    const auto draw = [&](const Sampler<T>& by) {
      return by.pick(random.step(picks_.size()), trials_);
    };
    propose(draw(nearest_));
    while (auto outcome = resident_->step(random.step(picks_.size() + 1))) {
      choose(drawn_[outcome->best], candidates()[outcome->best]);
      if (picks_.size() == k_) return;
      propose(outcome->drawn.empty() ? draw(Sampler<T>(data_, 1)) : std::move(outcome->drawn));
      if (picks_.size() > checked) continue;
      catch_up(checked - 1);
      if (drawn_ == draw(nearest_)) continue;
      data_.runtime().log(Severity::warning,
                          "a device drew the wrong rows, so the host draws them");
      break;
    }
    may_reside_ = false;
    resident_.reset();
    if (picks_.size() > checked) catch_up(checked);
    nearest_array_.changed();
  }

  /// Gives the centroids from number `first` on their rows.
  void catch_up(std::size_t first) {
    const Rows<T> missed = rows_of(chosen_, rows_.dims).slice({first, picks_.size()});
    data_.runtime().for_each(
        rows_.count, Sampler<T>::block, in_standard_mode([&](Range some) {
          std::vector<Label> labels(some.size());
          std::vector<T> distances(some.size());
          StoredSelection(rows_.slice(some)).nearest(missed, labels.data(), distances.data());
          for (std::size_t i = 0; i < some.size(); ++i) {
            if (distances[i] >= nearest_.values()[some.begin + i]) continue;
            nearest_.set(some.begin + i, distances[i]);
            owners_[some.begin + i] = static_cast<Label>(first) + labels[i];
          }
        }));
  }

  Rows<T> candidates() const { return {candidates_.data(), trials_, rows_.dims}; }

  void prepare_cpu() {
    // Finding a centroid's safe distance takes as long as trying one row by the definition.
    const auto saved = static_cast<double>(skipped_.exchange(0)) * filter_.cost();
    resting_.turn(saved < static_cast<double>(picks_.size()));
    filter_.prepare(drawn_, candidates(), rows_of(chosen_, rows_.dims));
    find_safe_distances();
  }

  // By the triangle inequality, no candidate is nearer to a row that is within half the way from
  // its centroid to the nearest candidate. In squares that is a quarter. Each of the three squared
  // distances errs by (dims + 2) / 2 epsilons, and the factor allows 4 of (dims + 2) for all three
  // and its own rounding, while that is small. The term covers their underflow.
  void find_safe_distances() {
    safe_.clear();
    const auto dims = static_cast<T>(rows_.dims);
    const T factor = T(0.25) * (1 - 4 * (dims + 2) * std::numeric_limits<T>::epsilon());
    if (!prune_ || resting_.wait() > 0 || factor < T(0.2)) return;
    safe_.resize(picks_.size());
    data_.runtime().for_each(
        picks_.size(), light_chunk(trials_ * rows_.dims), in_standard_mode([&](Range some) {
          std::vector<Label> labels(some.size());
          distance_kernels<T>().nearest(Rows<T>{chosen_.data(), k_, rows_.dims}.slice(some),
                                        candidates(), labels.data(), &safe_[some.begin]);
        }));
    for (T& safe : safe_) safe = safe * factor - dims * std::numeric_limits<T>::min();
  }

  /// Those that are not safe, counting from the batch's first.
  std::span<const std::uint32_t> open_rows(Range batch, std::span<std::uint32_t> open) {
    if (safe_.empty()) {
      std::iota(open.data(), open.data() + batch.size(), 0);
      return open.first(batch.size());
    }
    const std::span nearest = nearest_.values();
    std::size_t count = 0;
    for (std::size_t row = batch.begin; row < batch.end; ++row) {
      open[count] = static_cast<std::uint32_t>(row - batch.begin);
      count += nearest[row] > safe_[owners_[row]] ? 1 : 0;
    }
    skipped_.fetch_add(batch.size() - count, std::memory_order_relaxed);
    return open.first(count);
  }

  void try_candidates(const Chunk& chunk) {
    Scratch& scratch = scratches_[chunk.worker];
    const std::span nearest = nearest_.values();
    std::vector<ExactSum> gains(trials_);
    for (std::size_t first = chunk.begin; first < chunk.end; first += batch_rows) {
      const Range batch{first, std::min(chunk.end, first + batch_rows)};
      std::array<std::uint32_t, batch_rows> listed;
      std::span open = open_rows(batch, listed);
      std::fill_n(&marks_[first], batch.size(), 0);
      const auto offer = [&](std::size_t row, std::size_t trial, T distance) {
        if (distance >= nearest[row]) return;
        marks_[row] |= 1U << trial;
        gains[trial].add_product(data_.weight(row), nearest[row]);
        gains[trial].add_product(data_.weight(row), -distance);
      };
      std::vector<T>& distances = scratch.distances;
      if (filter_.active()) {
        BytePairs& pairs = scratch.pairs;
        filter_.shortlist(batch, open, &nearest[first], pairs);
        const std::span rows(pairs.rows.data(), pairs.size());
        open = {listed.data(), std::ranges::unique_copy(rows, listed.data()).out};
        // A row costs as much against all the candidates as against two or three, one by one.
        if (rows.size() <= 2 * open.size()) {
          distances.resize(rows.size());
          StoredSelection<T>(rows_.slice(batch), rows)
              .paired(candidates(), pairs.slots.data(), distances.data());
          for (std::size_t i = 0; i < rows.size(); ++i)
            offer(first + rows[i], pairs.slots[i], distances[i]);
          continue;
        }
      }
      distances.resize(trials_ * open.size());
      StoredSelection<T>(rows_.slice(batch), open).all_pairs(candidates(), distances.data());
      for (std::size_t trial = 0; trial < trials_; ++trial) {
        for (std::size_t i = 0; i < open.size(); ++i)
          offer(first + open[i], trial, distances[trial * open.size() + i]);
      }
    }
    for (std::size_t trial = 0; trial < trials_; ++trial) {
      gains[trial].add_to(gains_.local(chunk.worker).subspan(trial * ExactSum::word_count));
    }
  }

  /// Ties go to the first drawn.
  std::size_t best_trial() const {
    std::vector<Word> words(gains_.result().begin(), gains_.result().end());
    data_.ranks().allreduce(words);
    const auto gain = [&](std::size_t trial) {
      return ExactSum(std::span(words).subspan(trial * ExactSum::word_count));
    };
    std::size_t best = 0;
    for (std::size_t trial = 1; trial < trials_; ++trial) {
      ExactSum lead = gain(trial);
      lead -= gain(best);
      if (lead.sign() > 0) best = trial;
    }
    return best;
  }

  /// Counting from the first of `rows`. They are soon few.
  std::vector<std::uint32_t> marked(Range rows, std::size_t trial) const {
    constexpr std::size_t run = 32;
    std::vector<std::uint32_t> found;
    const std::uint32_t* marks = &marks_[rows.begin];
    for (std::size_t first = 0; first < rows.size(); first += run) {
      const std::size_t end = std::min(rows.size(), first + run);
      if (end == first + run &&
          (std::accumulate(marks + first, marks + first + run, 0U, std::bit_or()) >> trial & 1) ==
              0)
        continue;
      for (std::size_t row = first; row < end; ++row) {
        if ((marks[row] >> trial & 1) != 0) found.push_back(static_cast<std::uint32_t>(row));
      }
    }
    return found;
  }

  void choose(std::size_t pick, std::span<const T> values) {
    picks_.push_back(pick);
    chosen_.insert(chosen_.end(), values.begin(), values.end());
  }

  /// Makes `pick` a centroid, and gives it the rows that `trial` marked.
  void accept(std::size_t pick, std::span<const T> values, std::size_t trial) {
    const auto label = static_cast<Label>(picks_.size());
    choose(pick, values);
    if (picks_.size() == k_) return;
    const std::size_t blocks = rows_.count / Sampler<T>::block / (2 * data_.runtime().workers());
    const std::size_t chunk = data_.cut_to_memory(
        std::bit_floor(std::clamp<std::size_t>(blocks, 4, 32)) * Sampler<T>::block,
        Sampler<T>::block);
    data_.runtime().for_each(rows_.count, chunk, in_standard_mode([&](Range some) {
                               const std::vector<std::uint32_t> won = marked(some, trial);
                               if (won.empty()) return;
                               std::vector<T> distances(won.size());
                               const std::vector<Label> first(won.size());
                               StoredSelection<T>(rows_.slice(some), won)
                                   .paired({values.data(), 1, rows_.dims}, first.data(),
                                           distances.data());
                               for (std::size_t i = 0; i < won.size(); ++i) {
                                 nearest_.set(some.begin + won[i], distances[i]);
                                 owners_[some.begin + won[i]] = label;
                               }
                             }));
    nearest_array_.changed();
  }

  Dataset<T>& data_;
  StoredRows<T> rows_;
  std::size_t k_;
  std::size_t trials_;
  std::size_t later_passes_;
  bool prune_;
  TrialFilter<T> filter_;
  BackOff resting_{64};  ///< Of the safe distances.
  std::atomic<std::size_t> skipped_ = 0;
  std::vector<std::size_t> picks_;
  std::vector<T> chosen_;
  std::vector<T> safe_;  ///< For each centroid, a distance within which its rows need no trial.
  Sampler<T> nearest_;   ///< Each row's distance to its nearest centroid,
  SharedArray<Label> owners_;         ///< and which that is.
  SharedArray<std::uint32_t> marks_;  ///< A bit for each candidate that is nearer.
  std::vector<std::size_t> drawn_;
  std::vector<T> candidates_;
  Array nearest_array_;
  Array candidates_array_;
  Scalar<std::int32_t> may_underflow_{0};
  Partial<Word> gains_;
  std::vector<Scratch> scratches_{data_.runtime().workers()};
  Loop loop_;
  bool may_reside_ = data_.ranks().size() == 1 && rows_.count < std::size_t{1} << 31;
  std::optional<ResidentTrials> resident_;
};

}  // namespace

// No power of e is near enough to an integer for a library's logarithm to matter.
std::size_t trials_for(std::size_t k) {
  return 2 + static_cast<std::size_t>(std::log(static_cast<double>(k)));
}

template <Real T>
std::vector<std::size_t> plus_plus(Dataset<T>& data, std::size_t k, const Options& options,
                                   Random random) {
  return PlusPlus<T>(data, k, options).run(random);
}

template std::vector<std::size_t> plus_plus(Dataset<float>&, std::size_t, const Options&, Random);
template std::vector<std::size_t> plus_plus(Dataset<double>&, std::size_t, const Options&, Random);

}  // namespace coexec::kmeans
