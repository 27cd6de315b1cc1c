// Moving rows between ranks changes no result, and costs the rows that stay nothing.
#include "apps/kmeans/shard.hpp"

#include <gmock/gmock.h>

#include "tests/apps/kmeans/case.hpp"
#include "tests/apps/kmeans/thread_ranks.hpp"
#include "tests/support/opencl_shim.hpp"

namespace coexec::test {
namespace {

using kmeans::Shard;

/// Fits by hand, from the first rows, with a move after each iteration. `after_move` is given its
/// number.
void fit_with_moves(const Case<float>& job, const Runtime& runtime, const Collective& ranks,
                    std::size_t rows_read, const std::vector<Shares>& moves,
                    const std::function<void(std::size_t)>& after_move = {}) {
  const Range own = ranks.place(rows_read).own;
  std::span<const float> weights = job.weights;
  if (!weights.empty()) weights = weights.subspan(own.begin, own.size());
  kmeans::Dataset<float> data(runtime, job.problem.rows.slice(own), weights, Metric::euclidean,
                              ranks);
  Shard<float> shard(data, job.options.k, job.options, {});
  // The second start finds the rows already away from home.
  for (int start = 0; start < 2; ++start) {
    shard.restart(job.problem.rows.slice({0, job.options.k}).values());
    for (std::size_t move = 0; move < moves.size(); ++move) {
      shard.assign(1);
      shard.update();
      shard.deal(moves[move]);
      if (after_move && start == 0) after_move(move);
    }
    shard.assign(0);
    if (start == 1) shard.deal(moves[0]);
    const kmeans::Labelling result = shard.summarise();
    EXPECT_TRUE(std::ranges::equal(shard.centroids(), job.answer.centroids));
    EXPECT_TRUE(std::ranges::equal(result.labels,
                                   std::span(job.answer.labels).subspan(own.begin, own.size())));
    EXPECT_EQ(result.inertia, job.answer.inertia);
  }
}

TEST(Moves, GiveTheBytesOfOneProcess) {
  // Rank 1 reads nothing, and gains more lots than it keeps. Rank 0 lends all, and gets some back.
  const Shares read{500, 0, 400};
  const std::vector<Shares> moves{{450, 70, 380},  {401, 150, 349}, {333, 218, 349},
                                  {300, 333, 267}, {310, 100, 490}, {0, 0, 900},
                                  {650, 249, 1},   {300, 300, 300}};
  const PretendGpu gpu;
  std::vector<Options> schedules = every_policy();
  schedules.insert(schedules.end(), {on_cpu(), on_cpu()});
  schedules.back().host_memory = 1 << 14;
  // The lattice has only 16 different rows, so clusters are empty and take rows from other ranks.
  for (const Hazard hazard : {Hazard::blobs, Hazard::lattice}) {
    const Case<float> job(hazard, 900, 2,
                          {.k = hazard == Hazard::blobs ? 70U : 15U,
                           .init = kmeans::Init::first,
                           .iterations = moves.size()},
                          hazard == Hazard::blobs);
    for (Options schedule : schedules) {
      schedule.chunk = 64;
      ThreadRank::run(3, [&](const Collective& ranks) {
        fit_with_moves(job, Runtime(schedule), ranks, read[ranks.rank()], moves);
      });
    }
  }
}

TEST(Moves, SurviveTheLossOfADeviceThatHasTheLeavingLabels) {
  const Case<float> job(Hazard::blobs, 900, 2,
                        {.k = 20, .init = kmeans::Init::first, .iterations = 3}, false);
  ThreadRank::run(2, [&](const Collective& ranks) {
    const bool has_device = ranks.rank() == 0;
    Log log;
    std::optional<Fault> fault;
    fit_with_moves(job, Runtime(has_device ? log.listen(on_device(Split::fixed(100))) : on_cpu()),
                   ranks, 450, {{400, 500}, {200, 700}, {300, 600}}, [&](std::size_t move) {
                     if (has_device && move == 1) fault.emplace(Fault::Kind::error, 0);
                   });
    EXPECT_EQ(log.warnings.size(), has_device ? 1 : 0);
  });
}

/// Settles on well separated clusters, moves rows, and then spoils the rows that each rank read
/// before another pass. Says whether that pass noticed. `logs` hear of the passes that follow.
bool notices_spoiled_rows(Options schedule, bool prune, std::array<Log, 2>& logs) {
  constexpr std::size_t count = 1024;
  constexpr std::size_t k = 8;
  std::atomic<bool> noticed = false;
  schedule.verbosity = 2;
  ThreadRank::run(2, [&](const Collective& ranks) {
    Log& log = logs.at(ranks.rank());
    const Runtime runtime(log.listen(schedule));
    const SharedArray<float> values(count);
    for (std::size_t row = 0; row < count; ++row)
      values[row] = static_cast<float>(row % k * 100 + row / k % 4);
    kmeans::Dataset<float> data(runtime, Rows<float>{values.data(), count, 1}, {},
                                Metric::euclidean, ranks);
    const kmeans::Options options{.k = k, .prune = prune};
    Shard<float> shard(data, k, options, {});
    shard.restart({values.data(), k});
    const auto iterate = [&] {
      // So many passes repay bounds.
      shard.assign(1000);
      return shard.update().any;
    };
    while (iterate()) {
    }
    shard.deal({count - 300, count + 300});
    std::fill_n(values.begin(), count - 300, 1);
    log.details.clear();
    if (iterate()) noticed = true;
    // Each pass tells of the one before.
    iterate();
  });
  return noticed;
}

TEST(Moves, KeepTheBoundsOfTheRowsThatStay) {
  const auto spared = [](const Log& log) {
    std::vector<int> percents;
    for (const std::string& line : log.details) {
      const std::string_view mark = "bounds spared the CPU ";
      if (const std::size_t at = line.find(mark); at != std::string::npos)
        percents.push_back(std::stoi(line.substr(at + mark.size())));
    }
    return percents;
  };
  std::array<Log, 2> logs;
  EXPECT_FALSE(notices_spoiled_rows(on_cpu(), true, logs));
  EXPECT_THAT(spared(logs[0]), testing::ElementsAre(100, 100));
  // The last is the first pass over the rows that arrived.
  EXPECT_THAT(spared(logs[1]), testing::ElementsAre(100, 100, 0));

  // A device that reads the rows where they lie sees any that it searches.
  if (std::ranges::count(memory_kinds(), MemoryKind::mapped) == 0) return;
  const PretendGpu gpu;
  const Options in_place = on_device(Split::fixed(100), MemoryKind::mapped);
  EXPECT_FALSE(notices_spoiled_rows(in_place, true, logs));
  EXPECT_TRUE(notices_spoiled_rows(in_place, false, logs));
}

}  // namespace
}  // namespace coexec::test
