// Runs a shared kernel to see what it leaves in its buffers, and puts them back as they were.
#pragma once

#include "runtime/share/split_pass.hpp"

namespace coexec::detail {

/// The caller holds Sides::splitting while it lives.
class DryRun {
 public:
  /// Of each operand.
  using Contents = std::vector<SharedArray<char>>;

  DryRun(Sides& sides, const SplitJob& job) : sides_(sides), job_(job), before_(read(room())) {}

  const Contents& before() const { return before_; }
  /// After a split pass of these items, with this share for the device. Its findings go to
  /// `result`. Throws Unfit as run_split does, so it should come first.
  Contents split(Range items, double percent, SplitResult& result) const;
  /// After a plain launch of the caller's kernel.
  Contents plain(cl_kernel kernel) const;

 private:
  Contents room() const;
  Contents read(Contents contents) const;
  Contents after(const std::function<void()>& launch) const;

  Sides& sides_;
  const SplitJob& job_;
  Contents before_;
};

inline std::string_view text_of(const SharedArray<char>& bytes) {
  return {bytes.data(), bytes.size()};
}

}  // namespace coexec::detail
