// The narrow copy of a loop's rows on one device: see copy.cl. It stays there if it displaces
// nothing, and is otherwise made again for each batch.
#pragma once

#include "kernels/scorers/gpu/operands.hpp"
#include "kernels/scorers/gpu/tiles.hpp"

namespace coexec {

struct NarrowRows {
  _cl_mem* words = nullptr;
  _cl_mem* terms = nullptr;
  std::uint32_t at = 0;  ///< Added to the number of a row of the launch.
};

class NarrowCopy {
 public:
  static constexpr std::size_t scratch_used = 2;

  NarrowCopy(const Tiles& tiles, Tuning tuning, const DeviceInfo& device,
             std::size_t first_scratch);

  const char* name() const;
  std::size_t row_bytes() const { return tiles_.row_bytes(); }

  void pack_base(const KernelLauncher& launcher, const Operands& in, std::size_t padded,
                 _cl_mem* panel, _cl_mem* terms) const;
  /// Before a launch of `count` rows. Returns the most that a batch may have.
  std::size_t reserve(const KernelLauncher& launcher, const Operands& in, std::size_t count);
  /// Narrows those of a batch that it lacks.
  NarrowRows rows(const KernelLauncher& launcher, const Operands& in, Range batch);

 private:
  static constexpr std::size_t term_bytes = 4 * sizeof(float);

  void settle_in(const KernelLauncher& launcher, const Operands& in);
  void pack_rows(const KernelLauncher& launcher, const Operands& in, Range rows,
                 std::uint32_t at) const;

  Tiles tiles_;
  Tuning packing_;
  std::size_t largest_buffer_;
  std::size_t first_scratch_;
  NarrowRows buffers_;
  bool settled_ = false;
  bool stays_ = false;
  std::size_t spare_bytes_ = 0;  ///< For a batch.
  Range packed_;                 ///< Items of the loop. A device's share is one run of them.
};

}  // namespace coexec
