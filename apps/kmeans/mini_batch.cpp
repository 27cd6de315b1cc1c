#include "apps/kmeans/mini_batch.hpp"

#include "apps/kmeans/batch_update.hpp"
#include "apps/kmeans/breathing.hpp"
#include "apps/kmeans/lloyd.hpp"
#include "apps/kmeans/subset.hpp"

namespace coexec::kmeans {
namespace {

/// Each row comes once in an epoch, with no table of their order. Strides of the golden section
/// spread any run of them evenly over the file, however that is sorted.
class Epochs {
 public:
  Epochs(std::size_t rows, Random random)
      : rows_(rows),
        stride_(static_cast<std::size_t>(Uint128{rows} * 0x9e3779b97f4a7c15 >> 64)),
        random_(random) {
    while (std::gcd(stride_, rows) > 1) ++stride_;
  }

  std::vector<std::size_t> batch(std::size_t number, std::size_t size) const {
    std::vector<std::size_t> picks(size);
    std::size_t row = 0;
    for (std::size_t i = 0, place = number * size % rows_; i < size; ++i, ++place) {
      if (i == 0 || place == rows_) {
        const std::size_t first = random_.below((number * size + i) / rows_, rows_);
        row = static_cast<std::size_t>((first + Uint128{place %= rows_} * stride_) % rows_);
      }
      picks[i] = row;
      row += stride_;
      if (row >= rows_) row -= rows_;
    }
    return picks;
  }

 private:
  std::size_t rows_;
  std::size_t stride_;
  Random random_;
};

/// Windows double, since the noise of one batch soon hides what it gains.
class WindowRule {
 public:
  WindowRule(std::size_t rows, std::size_t size, std::size_t k)
      : first_(std::max<std::size_t>(
            4, (std::min(rows / 4, std::max<std::size_t>(65536, 16 * k)) + size - 1) / size)) {}

  /// With batch number `done`, from 1.
  bool settled(Window& window, std::size_t done, const BatchSums& sums) const {
    window.inertia += sums.inertia;
    window.weight += sums.weight;
    if (done % first_ != 0 || !std::has_single_bit(done / first_) || window.weight == 0)
      return false;
    const double mean = window.inertia / window.weight;
    const double last = std::exchange(window, {.last_mean = mean}).last_mean;
    return done >= 4 * first_ && mean >= last * (1 - 0x1p-5);
  }

 private:
  std::size_t first_;
};

template <Real T>
std::vector<T> refined(Dataset<T>& sample, const std::vector<T>& seeds, const Options& given,
                       std::uint64_t seed) {
  const Options options{
      .seed = seed, .max_iterations = 12, .kernel = given.kernel, .prune = given.prune};
  StopRule<T> stop_rule(sample, options.tolerance);
  Shard<T> shard(sample, seeds.size() / sample.rows().dims, options, {});
  Result<T> fit = lloyd(shard, stop_rule, options, {}, {.current = {{seeds.begin(), seeds.end()}}});
  return refine(sample, std::move(fit), stop_rule, options, {}, {}).centroids;
}

/// Seeds the centroids if there are none, and if `learning`, makes the same rows the first batch.
template <Real T>
void begin_batches(const Dataset<T>& data, std::size_t k, const Options& given,
                   const BatchChoices& choices, bool learning, Random random, Result<T>& fit) {
  const std::size_t usual = 3 * std::max(std::min(given.batch, data.place().all), k);
  const std::size_t count = choices.seeding_rows >= k ? choices.seeding_rows : usual;
  Subset<T> sample(data, rows_to_seed(data, count, k, random.step(0)));
  const Options options = resolve_starts(
      {.init = given.init, .iterations = 1, .kernel = given.kernel, .prune = given.prune}, false,
      sample.data().rows().count, data.rows().dims, k);
  const bool seeding = fit.centroids.empty();
  if (seeding) fit.centroids = seed(sample.data(), k, options, random.step(1));
  if (!learning) return;
  // Batches seldom leave a poor optimum. Here a better one costs little beside a pass over all
  // rows.
  const std::size_t rows = sample.data().rows().count;
  if (seeding && choices.refines_seeds && rows >= 16 * k && 32 * rows <= data.place().all)
    fit.centroids = refined(sample.data(), fit.centroids, options, random(3));
  Assignment<T> assignment(sample.data(), k, options, nullptr);
  assignment.restart(fit.centroids);
  learn<T>(sample.data(), assignment.measure(), fit.centroids, fit.seen, choices.replaces_starved);
}

}  // namespace

BatchLimit batch_limit(const Options& options, std::size_t rows) {
  const Uint128 all = Uint128{options.iterations.value_or(options.max_iterations)} * rows;
  return {static_cast<std::size_t>(std::min(all, Uint128{1} << 62)) / std::min(options.batch, rows),
          !options.iterations};
}

template <Real T>
Result<T> fit_batches(const Dataset<T>& data, std::size_t k, BatchLimit limit,
                      const Options& options, const Context& context, Snapshot snapshot,
                      Random random) {
  const std::size_t rows = data.place().all;
  const std::size_t size = std::min(options.batch, rows);
  Result<T> fit = result_of<T>(snapshot.current);
  const auto save = [&] {
    if (!context.on_snapshot) return;
    snapshot.current = state_of(fit);
    context.on_snapshot(snapshot);
  };
  if (fit.seen.batches == 0)
    begin_batches(data, k, options, context.batches, limit.most > 0, random, fit);
  save();
  if (limit.most == 0) return fit;

  const Epochs epochs(rows, random.step(2));
  const WindowRule rule(rows, size, k);
  Subset<T> batch(data, epochs.batch(0, size));
  batch.data().make_fleeting();
  Assignment<T> assignment(batch.data(), k, options, nullptr);
  for (std::size_t done = fit.seen.batches - 1; done < limit.most && !fit.converged;) {
    batch.replace(epochs.batch(done++, size));
    assignment.restart(fit.centroids);
    const BatchSums sums =
        learn<T>(batch.data(), assignment.measure(std::min(limit.most - done, done)), fit.centroids,
                 fit.seen, context.batches.replaces_starved);
    fit.iterations = (done * size + rows - 1) / rows;
    fit.converged = limit.may_settle && rule.settled(snapshot.window, done, sums);
    // There may be millions, so they are told ever less often.
    if (done % std::bit_floor(1 + done / 64) != 0 && done < limit.most && !fit.converged) continue;
    if (options.on_iteration) options.on_iteration({snapshot.start, done, sums.movement});
    save();
  }
  return fit;
}

template Result<float> fit_batches(const Dataset<float>&, std::size_t, BatchLimit, const Options&,
                                   const Context&, Snapshot, Random);
template Result<double> fit_batches(const Dataset<double>&, std::size_t, BatchLimit, const Options&,
                                    const Context&, Snapshot, Random);

}  // namespace coexec::kmeans
