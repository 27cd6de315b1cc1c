// Runs a kernel of the program with one scorer, and whatever that scorer needs first.
#pragma once

#include "kernels/device/program.hpp"

namespace coexec {

/// A kernel that scores `data` against `k` of the `centroids`, from number `skip` on.
struct Call {
  std::string name;
  _cl_mem* data = nullptr;
  _cl_mem* centroids = nullptr;
  _cl_mem* frame = nullptr;
  std::uint32_t k = 0;
  std::vector<Argument> arguments;  ///< All but the scorer's.
  std::uint32_t skip = 0;
  std::size_t slices = 1;  ///< Of the centroids, that groups may take apart.
};

class Scoring {
 public:
  /// Scratch buffers from this number up are free for others.
  static constexpr std::size_t scratch_used = 10;

  Scoring(const ProgramShape& shape, const DeviceInfo& device, Scorer scorer)
      : shape_(shape), scorer_(scorer), tuning_(shape.tuning(device, scorer)) {}

  const Tuning& tuning() const { return tuning_; }
  Scorer scorer() const { return scorer_; }
  /// Throws Unfit if the scorer does not build or fit.
  void run(const Launch& launch, const Call& call, Range rows) const;
  /// Whether a filter gives the definition's labels on a small input that is full of near-ties.
  bool passes_check(const Launch& launch) const;

 private:
  template <Real T>
  bool check_as(const Launch& launch) const;

  ProgramShape shape_;
  Scorer scorer_;
  Tuning tuning_;
};

}  // namespace coexec
