#include "runtime/loop/validation.hpp"

#include <numeric>

#include "runtime/loop/mirrors.hpp"

namespace coexec::detail {
namespace {

/// Two arrays that share memory may only both read it.
bool clash(const ArrayState& a, const ArrayState& b) {
  if (!a.written() && !b.written()) return false;
  if (&a == &b) return true;
  if (a.role() == Role::partial || b.role() == Role::partial) return false;
  if (a.produced() || b.produced()) return false;
  return std::less()(a.item(0), b.item(0) + b.bytes()) &&
         std::less()(b.item(0), a.item(0) + a.bytes());
}

void check_array(const ArrayState& array, const std::string& name, std::size_t items,
                 const DeviceBody& body, const RuntimeState& runtime) {
  if (array.per_item() && array.items() < items) {
    throw Error(name + " has " + std::to_string(items) + " items, but one of its arrays has only " +
                std::to_string(array.items()));
  }
  if (array.role() == Role::partial && array.workers() < runtime.workers)
    throw Error(name + " has a partial that another runtime made");
  if (!array.mirror()) return;
  if (BoundMirror::of(array.mirror()).runtime.lock().get() != &runtime)
    throw Error(name + " has a mirror that another runtime made");
  if (has_body(body) && !body.whole_arrays)
    throw Error(name + " has a mirror, which needs a whole-array body");
}

}  // namespace

std::shared_ptr<const DeviceBody> validated(DeviceBody body, const RuntimeState& runtime) {
  if (!body.whole_arrays && (body.width > 0 || body.group[0] > 0))
    throw Error("only a whole-array kernel has rows or groups");
  if (body.group[0] > 0 && body.group[1] == 0) throw Error("a work-group cannot be empty");
  if (body.whole_arrays && !has_body(body)) throw Error("the kernel is null");
  if (body.built == nullptr || in_forked_child())
    return std::make_shared<DeviceBody>(std::move(body));

  const std::shared_ptr<Device> device = runtime.devices->adopted();
  if (!device ||
      query<cl_context>(clGetKernelInfo, body.built, CL_KERNEL_CONTEXT) !=
          query<cl_context>(clGetCommandQueueInfo, device->adopted(), CL_QUEUE_CONTEXT)) {
    throw Error(
        "a kernel that the caller has built needs a runtime that has adopted a queue of its "
        "context");
  }
  if (const auto wanted = query<cl_uint>(clGetKernelInfo, body.built, CL_KERNEL_NUM_ARGS);
      wanted < body.arguments.size()) {
    throw Error("the kernel takes " + std::to_string(wanted) + " arguments, but is given " +
                std::to_string(body.arguments.size()));
  }
  const auto required = query<std::array<std::size_t, 3>>(
      clGetKernelWorkGroupInfo, body.built,
      query<cl_device_id>(clGetCommandQueueInfo, device->adopted(), CL_QUEUE_DEVICE),
      CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
  if (required[0] > 0) body.group = {required[0], required[1]};
  check(clRetainKernel(body.built), "retaining a kernel");
  return {new DeviceBody(std::move(body)), [](const DeviceBody* ended) {
            if (!in_forked_child()) clReleaseKernel(ended->built);
            delete ended;
          }};
}

LoopOptions validated(LoopOptions options, std::size_t items, const DeviceBody& body,
                      const RuntimeState& runtime) {
  if (options.grain == 0) throw Error(options.name + ": the grain must be at least 1");
  if (body.group[0] > 0)
    options.grain = std::lcm(options.grain, body.group[body.width > 0 ? 1 : 0]);
  for (std::size_t i = 0; i < body.arguments.size(); ++i) {
    const ArrayState& array = *body.arguments[i].state();
    if (body.whole_arrays && array.role() == Role::cache)
      throw Error(options.name + ": a whole-array body cannot take a cache. Use a mirror.");
    for (std::size_t other = 0; other < i; ++other) {
      if (!clash(array, *body.arguments[other].state())) continue;
      throw Error(options.name + " passes an array that it writes as two arguments");
    }
    options.arrays.push_back(body.arguments[i]);
  }
  std::vector<Array> distinct;
  for (const Array& handle : options.arrays) {
    check_array(*handle.state(), options.name, items, body, runtime);
    if (std::ranges::count(distinct, handle.state(), &Array::state) == 0)
      distinct.push_back(handle);
  }
  options.arrays = std::move(distinct);
  return options;
}

}  // namespace coexec::detail
