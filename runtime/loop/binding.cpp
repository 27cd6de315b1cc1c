#include "runtime/loop/binding.hpp"

#include "runtime/device/session.hpp"

namespace coexec::detail {
namespace {

constexpr std::size_t usual_group = 64;

void build(const std::shared_ptr<Binding>& binding, Session& session) {
  const DeviceBody& body = *binding->body;
  Tuning& tuning = binding->tuning;
  cl_program program = session.programs().get(body.source, tuning.build_options);
  Kernel& kernel = session.kernel(binding);
  cl_int status = CL_SUCCESS;
  kernel.reset(clCreateKernel(program, body.name.c_str(), &status));
  if (status == CL_INVALID_KERNEL_NAME) throw Unfit("the source has no kernel named " + body.name);
  check(status, "making a kernel");

  const auto wanted = query<cl_uint>(clGetKernelInfo, kernel.get(), CL_KERNEL_NUM_ARGS);
  if (wanted != body.arguments.size() + 2) {
    throw Unfit("the kernel " + body.name + " takes " + std::to_string(wanted) +
                " arguments, but is given first, count and " +
                std::to_string(body.arguments.size()) + " more");
  }
  const auto largest = query<std::size_t>(clGetKernelWorkGroupInfo, kernel.get(),
                                          session.device().id, CL_KERNEL_WORK_GROUP_SIZE);
  if (tuning.group_size > largest) {
    throw Unfit("the kernel " + body.name + " cannot have work-groups of " +
                std::to_string(tuning.group_size));
  }
  // Always the same size: PoCL compiles again for each.
  if (tuning.group_size == 0) tuning.group_size = std::min(usual_group, largest);
}

void warm_up(const std::shared_ptr<Binding>& binding, Session& session) {
  std::vector<cl_mem> buffers;
  std::vector<std::vector<std::byte>> scalars;
  // The host may be changing its arrays meanwhile, so the kernel sees zeros.
  for (const Array& argument : binding->body->arguments) {
    const auto& array = argument.state();
    scalars.emplace_back(array->role() == Role::scalar ? array->bytes() : 0);
    if (array->role() == Role::scalar) {
      buffers.push_back(nullptr);
    } else if (array->per_item()) {
      buffers.push_back(session.slot(0).buffer.get());
    } else {
      Replica& replica = session.replica(array);
      const Block& block = replica.segments[0];
      if (replica.version == 0) {
        const cl_uchar zero = 0;
        enqueue("clearing memory", nullptr, clEnqueueFillBuffer, session.queue(),
                block.buffer.get(), &zero, sizeof zero, 0, block.bytes);
      }
      buffers.push_back(block.buffer.get());
    }
  }
  wait_for(launch(binding, session, {}, buffers, scalars));
}

}  // namespace

std::size_t slot_need(const Binding& binding, std::size_t items) {
  std::size_t bytes = 0;
  for (const Array& argument : binding.body->arguments) {
    const ArrayState& array = *argument.state();
    if (!array.per_item()) continue;
    bytes += round_up(std::min(array.items(), items + 2 * array.halo()) * array.item_bytes(),
                      binding.device->info().alignment);
  }
  return bytes;
}

void prepare(const std::shared_ptr<Binding>& binding, Session& session) {
  const DeviceBody& body = *binding->body;
  binding->device->expect(startup_patience * binding->device->patience());
  try {
    if (body.tune) binding->tuning = body.tune(session.device().info);
    if (!binding->tuning.unsuitable.empty()) throw Unfit(binding->tuning.unsuitable);
    session.sweep();
    for (const Array& argument : body.arguments) {
      const Role role = argument.state()->role();
      if (role == Role::broadcast || role == Role::partial) session.replica(argument.state());
    }
    session.widen_slots(std::max<std::size_t>(1, slot_need(*binding, binding->grain)));
    if (!body.enqueue) {
      build(binding, session);
      warm_up(binding, session);
    }
    binding->status = Binding::Status::ready;
  } catch (const Unfit& unfit) {
    binding->unfit_because = unfit.what();
    binding->status = Binding::Status::unfit;
  }
}

Event launch(const std::shared_ptr<Binding>& binding, Session& session, Range items,
             std::span<const cl_mem> arguments, std::span<const std::vector<std::byte>> scalars) {
  if (binding->body->enqueue) {
    const Event theirs(binding->body->enqueue({items, session.queue(), arguments}));
    return enqueue("launching", theirs.get(), clEnqueueBarrierWithWaitList, session.queue());
  }

  cl_kernel kernel = session.kernel(binding).get();
  cl_uint index = 0;
  const auto pass = [&](std::size_t bytes, const void* value) {
    check(clSetKernelArg(kernel, index++, bytes, value), "setting a kernel's arguments");
  };
  for (const cl_ulong bound : {items.begin, items.size()}) pass(sizeof bound, &bound);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i] != nullptr) {
      pass(sizeof(cl_mem), &arguments[i]);
    } else {
      pass(scalars[i].size(), scalars[i].data());
    }
  }

  const Tuning& tuning = binding->tuning;
  const std::size_t per_group =
      tuning.group_size * std::max<std::size_t>(1, tuning.items_per_work_item);
  std::size_t groups = std::max<std::size_t>(1, divide_up(items.size(), per_group));
  if (tuning.most_groups > 0) groups = std::min(groups, tuning.most_groups);
  const std::size_t work_items = groups * tuning.group_size;
  return enqueue("launching", nullptr, clEnqueueNDRangeKernel, session.queue(), kernel, 1, nullptr,
                 &work_items, &tuning.group_size);
}

}  // namespace coexec::detail
