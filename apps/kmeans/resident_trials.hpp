// Steps of k-means++ on one device that has all the rows. Only the candidates cross the bus.
#pragma once

#include "apps/kmeans/dataset.hpp"
#include "kernels/kmeans/device_seeding.hpp"

namespace coexec::kmeans {

class ResidentTrials {
 public:
  struct Outcome {
    std::size_t best = 0;
    std::vector<std::size_t> drawn;  ///< For the next step. None if every row lies on a centroid.
  };

  /// The kernel's `nearest` must be up to date at the first step, and is not kept so.
  template <Real T>
  ResidentTrials(const Dataset<T>& data, std::size_t trials, const seed_cl::TryCandidates& kernel)
      : draws_(trials),
        draws_array_(data.runtime().broadcast(draws_)),
        report_(data.runtime().template partial<Word>(SeedReport::drawn + trials)),
        loop_(data.runtime().loop(data.rows().count, [](Range /*rows*/) {},
                                  resident_seed_body(shape_of(data.rows(), trials), data.weighted(),
                                                     static_cast<std::uint32_t>(data.rows().count),
                                                     kernel, draws_array_, report_),
                                  {.name = "seed", .chunk = data.chunk(trials)})) {}

  /// False until a device is ready for it.
  bool pin() { return loop_.pin(std::numeric_limits<double>::infinity()); }

  /// None if the device has failed, or has no room. It is then of no more use.
  std::optional<Outcome> step(Random next) {
    for (std::size_t i = 0; i < draws_.size(); ++i) draws_[i] = next(i);
    draws_array_.changed();
    const bool whole = loop_.run().sides[0].items == 0;
    const std::span report = report_.result();
    if (!whole || report[SeedReport::done] == 0) return std::nullopt;
    const std::span drawn =
        report.subspan(SeedReport::drawn, report[SeedReport::no_total] != 0 ? 0 : draws_.size());
    return Outcome{static_cast<std::size_t>(report[SeedReport::best]),
                   {drawn.begin(), drawn.end()}};
  }

 private:
  std::vector<std::uint64_t> draws_;
  Array draws_array_;
  Partial<Word> report_;
  Loop loop_;
};

}  // namespace coexec::kmeans
