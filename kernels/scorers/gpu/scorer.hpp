// Runs a job's kernel with one scorer, and whatever that scorer needs first.
#pragma once

#include "kernels/scorers/gpu/narrow_copy.hpp"
#include "kernels/scorers/gpu/shape.hpp"

namespace coexec {

class Scorer {
 public:
  /// Scratch buffers from this number up are free for others.
  static constexpr std::size_t scratch_used = 5 + NarrowCopy::scratch_used;
  /// It has room for this many base rows, however few the shape has.
  static constexpr std::uint32_t least_base_rows = 40;

  Scorer(const ProgramShape& shape, const DeviceInfo& device, ScorerKind kind);

  const ProgramShape& shape() const { return shape_; }
  ScorerKind kind() const { return kind_; }
  const Tuning& tuning() const { return tuning_; }
  const char* name() const { return copy_ ? copy_->name() : name_of(kind_); }
  /// Throws Unfit if the scorer does not build or fit, or makes a wrong product. `rows` is then
  /// what is left to do.
  void run(const KernelLauncher& launcher, const Operands& in, const Calls& calls, Range& rows);

 private:
  ProgramShape shape_;
  ScorerKind kind_;
  Tuning tuning_;
  std::optional<NarrowCopy> copy_;
};

}  // namespace coexec
