// A launch's ranges, and how they are cut. A loop's items are the work-items along one dimension.
#pragma once

#include <span>

#include <coexec/share.hpp>

#include "runtime/opencl/api.hpp"

namespace coexec::detail {

using Sizes = std::array<std::size_t, 3>;

class Grid {
 public:
  /// Throws Error if the two do not go together. Roles speak of the last dimension, so `by_last`
  /// splits that one. `largest_group` is the kernel's.
  Grid(NdRange global, NdRange local, bool by_last, std::size_t largest_group);

  const NdRange& global() const { return global_; }
  const NdRange& local() const { return local_; }
  /// Whether the caller has left the work-groups to the driver.
  bool free_groups() const { return local_.dimensions == 0; }
  unsigned split() const { return split_; }
  std::size_t items() const { return global_.sizes[split_]; }
  std::size_t grain() const { return grain(split_); }
  double work_items() const;
  /// Why it cannot be launched in parts, or null.
  const char* obstacle() const;
  /// Of a part.
  Sizes group() const;
  /// The work-groups in a grain of items.
  std::size_t groups_across() const;

  /// The definitions that prelude.cl needs.
  std::string macros() const;
  /// Enqueues some items, from a multiple of the grain, of a kernel that has that prelude.
  void launch_part(cl_command_queue queue, cl_kernel kernel, Range items, Commands& commands) const;
  Event launch_whole(cl_command_queue queue, cl_kernel kernel,
                     std::span<const cl_event> after) const;

 private:
  std::size_t grain(unsigned dimension) const;
  unsigned carrier() const { return split_ == 2 ? 1 : 2; }

  NdRange global_;
  NdRange local_;
  std::size_t usual_group_;
  unsigned split_;
};

}  // namespace coexec::detail
