// Gives an OpenCL kernel its arguments by name.
//
// The build makes a struct from each kernel's own signature (cmake/Programs.cmake). For
// `kernel void scan_totals(global uint* totals, uint count)` in sort.cl, that is
//
//   launcher.run(sort_cl::ScanTotals{.totals = buffer, .count = count}, tuning, 0);
//
// An argument that is out of order, missing, misnamed or of another type does not compile.
#pragma once

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <variant>

#include <coexec/device_body.hpp>

namespace coexec {

/// Comes first in each struct, and takes no argument, so that none can be given by position.
struct ByName {};

/// A value, or an array of the loop, which a launch turns into one.
template <class T>
struct Parameter {
  Parameter(std::same_as<T> auto value) : given(value) {}
  Parameter(const Scalar<T>& scalar) : given(Array(scalar)) {}
  Parameter(const Array& array)
    requires std::is_pointer_v<T>
      : given(array) {}
  template <class Other>
  Parameter(const Scalar<Other>&) = delete;

  /// As the argument of a body, which a plain value is as a scalar.
  Array array() const {
    return given.index() == 0 ? Scalar<T>(std::get<T>(given)) : std::get<Array>(given);
  }

  std::variant<T, Array> given;
};

using BufferParameter = Parameter<_cl_mem*>;
/// For one that the kernel will not read.
constexpr _cl_mem* no_buffer = nullptr;

/// All the arguments of these, as those of a body.
template <class... Signature>
std::vector<Array> arrays_of(const Signature&... kernels) {
  return std::apply([](const auto&... each) { return std::vector<Array>{each.array()...}; },
                    std::tuple_cat(kernels.in_order()...));
}

struct KernelCall {
  std::string name;
  std::vector<Argument> arguments;
  double work_items_a_row = 1;
};

/// One launch of a body that runs several kernels.
class KernelLauncher {
 public:
  /// `arrays` are the body's, in order.
  KernelLauncher(const Launch& launch, std::span<const Array> arrays)
      : launch_(launch), arrays_(arrays), arguments_(launch.arguments()) {}

  const Launch* operator->() const { return &launch_; }

  /// What it is in this launch.
  template <class T>
  T value(const Parameter<T>& parameter) const {
    if (parameter.given.index() == 0) return std::get<T>(parameter.given);
    const auto found =
        std::ranges::find(arrays_, std::get<Array>(parameter.given).state(), &Array::state);
    if (found == arrays_.end())
      throw Unfit("a kernel was given an array that its loop does not have");
    return arguments_.end()[found - arrays_.end()].template as<T>();
  }

  template <class Signature>
  KernelCall bind(const Signature& kernel, double work_items_a_row = 1) const {
    const auto values = [this](const auto&... each) {
      return std::vector<Argument>{this->value(each)...};
    };
    return {Signature::name, std::apply(values, kernel.in_order()), work_items_a_row};
  }

  /// With enough work-items for `count` items.
  template <class Signature>
  void run(const Signature& kernel, const Tuning& tuning, std::size_t count) const {
    launch_.run(Signature::name, tuning, count, bind(kernel).arguments);
  }

  /// As a chunk kernel: with the launch's first item and count.
  template <class Signature>
  void run_on_items(const Signature& kernel, const Tuning& tuning) const {
    std::vector<Argument> arguments = bind(kernel).arguments;
    arguments.insert(arguments.begin(),
                     {std::uint64_t{launch_.items.begin}, std::uint64_t{launch_.items.size()}});
    launch_.run(Signature::name, tuning, launch_.items.size(), arguments);
  }

 private:
  const Launch& launch_;
  std::span<const Array> arrays_;
  std::vector<Argument> arguments_;
};

using Enqueue = std::function<void(const KernelLauncher&)>;

/// A body over `arrays`, in any order. `for_device` makes each device's, or throws Unfit.
inline DeviceBody launching(const char* source, const std::vector<Array>& arrays,
                            std::function<Enqueue(const DeviceInfo&)> for_device) {
  const auto tune = [arrays, for_device = std::move(for_device)](const DeviceInfo& device) {
    return Tuning{.enqueue = [arrays, enqueue = for_device(device)](const Launch& launch) {
      enqueue({launch, arrays});
    }};
  };
  return {.source = source, .tune = tune, .arguments = arrays};
}

/// The same for a body that keeps a state on each device, with a launch() and a conclude().
template <class MakeState>
DeviceBody concluding(const char* source, const std::vector<Array>& arrays, MakeState make_state) {
  const auto tune = [=](const DeviceInfo& device) {
    const auto state = make_state(device);
    return Tuning{.enqueue =
                      [=](const Launch& launch) {
                        state->launch({launch, arrays});
                      },
                  .conclude =
                      [=](const Launch& launch) {
                        state->conclude({launch, arrays});
                      }};
  };
  return {.source = source, .tune = tune, .arguments = arrays};
}

/// A build option.
inline std::string define(const char* name, std::integral auto value) {
  return std::string(" -D") + name + "=" + std::to_string(value);
}

}  // namespace coexec
