// Enqueues a loop's device body: its kernel, or a callback and whatever that asks for.
#pragma once

#include "runtime/device/session.hpp"
#include "runtime/loop/binding.hpp"

namespace coexec::detail {

class Launcher final : public Launch {
 public:
  /// `buffers` has one, or null for a scalar, for each of the body's arguments, and `scalars` the
  /// values of the latter.
  Launcher(const std::shared_ptr<Binding>& binding, Session& session, Range items,
           std::span<const cl_mem> buffers, std::span<const std::vector<std::byte>> scalars);

  /// Returns the event that ends the body.
  Event launch() const;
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

 private:
  const BuiltKernel& build(const std::string& name, const Tuning& tuning,
                           std::size_t arguments) const;

  void run_existing() const;

  Binding& binding_;
  Session& session_;
  KernelCache& kernel_cache_;
  std::span<const std::vector<std::byte>> scalars_;
  mutable Event last_kernel_;
};

}  // namespace coexec::detail
