// Runs a job's kernel with one scorer, and whatever that scorer needs first.
#pragma once

#include "kernels/scorers/gpu/shape.hpp"

namespace coexec {

/// `rows` are scored against `count` of the `base` rows, from number `skip` on.
struct Operands {
  ByName by_name{};
  BufferParameter rows;
  BufferParameter base;
  BufferParameter frame;  ///< From make_frame().
  std::uint32_t skip = 0;
  std::uint32_t count = 0;
  std::size_t slices = 1;  ///< Of the base rows, that groups may take apart.

  auto in_order() const { return std::tie(rows, base, frame); }
};

class Scorer {
 public:
  /// Scratch buffers from this number up are free for others.
  static constexpr std::size_t scratch_used = 5;
  /// It has room for this many base rows, however few the shape has.
  static constexpr std::uint32_t least_base_rows = 40;

  Scorer(const ProgramShape& shape, const DeviceInfo& device, ScorerKind kind)
      : shape_(shape), kind_(kind), tuning_(shape.tuning(device, kind)) {}

  const ProgramShape& shape() const { return shape_; }
  ScorerKind kind() const { return kind_; }
  const Tuning& tuning() const { return tuning_; }
  /// `call` is of a kernel that starts with SCORER_PARAMETERS. Throws Unfit if the scorer does not
  /// build or fit, or makes a wrong product. `rows` is then what is left to do.
  void run(const KernelLauncher& launcher, const Operands& in, const KernelCall& call,
           Range& rows) const;

 private:
  ProgramShape shape_;
  ScorerKind kind_;
  Tuning tuning_;
};

}  // namespace coexec
