// Enqueues a loop's device body: its kernel, or a callback and whatever that asks for.
#pragma once

#include "runtime/device/session.hpp"
#include "runtime/loop/binding.hpp"
#include "runtime/loop/pass.hpp"
#include "runtime/loop/runtime_state.hpp"

namespace coexec::detail {

class Launcher final : public Launch {
 public:
  /// `buffers` has one, or null for a scalar, for each of the body's arguments, and `scalars` the
  /// values of the latter.
  Launcher(const std::shared_ptr<Binding>& binding, Session& session, Range items,
           std::span<const cl_mem> buffers, std::span<const std::vector<std::byte>> scalars,
           const Pass* pass = nullptr);

  /// Its commands are added to the session's.
  void launch() const;
  /// After a launch that threw: whether some of it may run all the same.
  bool began() const { return began_; }
  /// Of a whole-array body. Builds it the first time, unless the caller has.
  const BuiltKernel& existing_kernel() const;

  std::vector<Argument> arguments() const override;
  void run(const std::string& name, const Tuning& tuning, std::size_t count,
           const std::vector<Argument>& arguments) const override;
  cl_mem scratch(std::size_t index, std::size_t bytes) const override;
  void write(cl_mem buffer, std::span<const std::byte> bytes) const override;
  void read(cl_mem buffer, std::span<std::byte> bytes) const override;
  void wait() const override;
  void allow_building() const override;
  void warn(const std::string& message) const override;
  void inform(const std::string& message) const override;
  void watch(cl_event event) const override;
  std::optional<std::string> recall(const std::string& question) const override;
  void remember(const std::string& question, const std::string& answer) const override;
  std::size_t room() const override;

 private:
  const BuiltKernel& build(const std::string& name, const Tuning& tuning,
                           std::size_t arguments) const;

  void run_existing() const;
  /// Throws Cancelled if the pass has ended meanwhile, and its arrays may be gone.
  template <class... Sizes>
  void enqueue_kernel(cl_kernel kernel, Sizes... sizes) const;

  Binding& binding_;
  Session& session_;
  KernelCache& kernel_cache_;
  std::span<const std::vector<std::byte>> scalars_;
  const Pass* pass_;
  mutable bool began_ = false;
};

/// To be called in a handler. Rethrows a device's failure and a cancellation. Anything else is the
/// loop's own mistake, for which the device sits it out.
void blame_loop(Binding& binding);

/// Between passes, runs `task` on the device's thread and waits for all that it enqueues. It must
/// capture by value. False if the device has failed, or sits out.
bool visit_binding(const std::shared_ptr<Binding>& binding, RuntimeState& runtime,
                   std::function<void(const std::shared_ptr<Binding>&, Session&)> task);

}  // namespace coexec::detail
