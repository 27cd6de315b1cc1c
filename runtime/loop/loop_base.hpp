// What a Loop handle refers to: a loop of two bodies, or a shared kernel.
#pragma once

#include <coexec/runtime.hpp>

#include "runtime/opencl/api.hpp"

namespace coexec::detail {

/// Its functions are those of Loop.
class LoopBase {
 public:
  virtual ~LoopBase() = default;

  virtual std::size_t items() const = 0;
  virtual PassStats run(Range items) = 0;
  virtual void expect(std::size_t passes) = 0;
  virtual cl_event enqueue(std::span<const cl_event> after) = 0;
  virtual PassStats wait() = 0;
  virtual std::vector<Mismatch> check_bodies(double tolerance, std::size_t samples) = 0;

  virtual bool pin(double /*seconds*/) { return false; }
  virtual void unpin() {}
  virtual bool visit(const std::function<void(const Launch&)>& /*task*/) { return false; }
  virtual void set_argument(std::size_t /*index*/, const KernelArgument& /*argument*/) {
    throw Error("only a shared kernel's arguments can be set. Use a Scalar, or swap two mirrors.");
  }
};

/// Throws unless `part` can be a pass of such a loop.
inline void check_part(const std::string& loop, Range part, std::size_t items, std::size_t grain) {
  if (part.begin <= part.end && part.end <= items && part.begin % grain == 0) return;
  throw Error(loop + ": a pass must lie within the loop's " + std::to_string(items) +
              " items and start at a multiple of its grain");
}

}  // namespace coexec::detail
