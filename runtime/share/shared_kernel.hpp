// What a runtime knows of one of the caller's kernels, whichever loops launch it: whether it can be
// split, its builds for that, and what splitting has gained.
#pragma once

#include "runtime/schedule/meeting_policy.hpp"
#include "runtime/share/rehearsal.hpp"

namespace coexec::detail {

/// Any thread may use it.
class SharedKernel {
 public:
  SharedKernel(Sides& sides, cl_kernel kernel, std::string name);

  Sides& sides() const { return sides_; }
  const std::string& name() const { return source_->kernel(); }
  /// Throws Error unless the kernel can have these.
  Grid grid_for(NdRange global, NdRange local, std::span<const KernelArgument> arguments) const;
  /// Of the caller's own program. It has none of what clSetKernelExecInfo has set.
  Kernel clone() const;
  bool needs_callers_kernel() const { return nested_pointers_; }

  /// Whether a pass may go straight to the caller's queue, untimed.
  bool excuses(const Grid& grid);
  /// A program could enqueue thousands of short passes before the first has been timed, and all
  /// would take the slow way. So it is held back, for a few milliseconds at most.
  void await_short_backlog(const Grid& grid);
  /// Runs a pass and waits for it, when nothing else is using its buffers. `whole` is a kernel of
  /// the caller's program. The caller expects so many `passes`.
  PassStats run(const Call& call, Range items, cl_kernel whole, cl_command_queue queue,
                std::size_t passes);
  /// Of a pass that went to the device in one launch.
  PassStats whole_stats(const Grid& grid, double start) const;

  /// Starts the builds that the call needs. Returns nothing if they are not `awaited` and have not
  /// ended. Throws Unfit if it cannot be split.
  std::optional<SplitJob> prepare(const Call& call, Operands operands, bool awaited);
  /// Throws Unfit if the call is plainly one that cannot be split.
  Operands examine(const Call& call);
  /// Logs what a split pass has found, and keeps to it.
  void heed(const SplitResult& result);
  void warn(const std::string& why) const;

 private:
  /// For one way of cutting a range.
  struct Builds {
    std::shared_ptr<SplitKernel> on_device;
    std::shared_ptr<SplitKernel> on_cpu;
    std::map<Sizes, Rehearsals> rehearsals;
  };
  /// For passes within a factor of two in size.
  struct Record {
    Ledger ledger;
    MeetingPolicy policy;  ///< Under Sides::splitting.
  };

  Record& record_of(const Grid& grid) { return records_[std::ilogb(grid.work_items())]; }
  /// By the runtime's policy. Throws Unfit if it would split the call, and cannot.
  std::optional<SplitJob> choose(const Call& call, std::size_t passes);
  PassStats run_pass(const Call& call, Range items, cl_kernel whole, cl_command_queue queue,
                     std::size_t passes);
  PassStats run_split_pass(const SplitJob& job, Range items);
  void rehearse(const SplitJob& job);
  void name_sides(PassStats& stats, Range items, double start) const;

  Sides& sides_;
  RuntimeState& runtime_;
  Program program_;
  std::shared_ptr<const KernelSource> source_;
  std::size_t parameters_;
  Sizes required_group_;
  std::size_t largest_group_;
  bool nested_pointers_;
  std::optional<std::string> group_call_;
  std::atomic<bool> always_whole_ = false;

  std::mutex mutex_;  ///< For what follows.
  std::string hazard_;
  std::map<std::pair<std::string, bool>, Builds> builds_;
  std::map<int, Record> records_;
  bool first_pass_ = true;
  std::optional<double> logged_share_;
};

/// Those of one runtime. A kernel is known by its program, name and options, so the caller may make
/// its cl_kernel anew for each launch.
class SharedKernels {
 public:
  explicit SharedKernels(RuntimeState& runtime) : sides_(runtime) {}

  /// With whether it is new.
  std::pair<std::shared_ptr<SharedKernel>, bool> find(cl_kernel kernel);

 private:
  Sides sides_;
  std::map<std::tuple<cl_program, std::string, std::string>, std::shared_ptr<SharedKernel>> known_;
};

}  // namespace coexec::detail
