#include "runtime/loop/prepare.hpp"

#include "runtime/loop/launcher.hpp"
#include "runtime/opencl/bans.hpp"

namespace coexec::detail {
namespace {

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
        session.commands().add(enqueue("clearing memory", nullptr, clEnqueueFillBuffer,
                                       session.queue(), block.buffer.get(), &zero, sizeof zero, 0,
                                       block.bytes));
      }
      buffers.push_back(block.buffer.get());
    }
  }
  Launcher(binding, session, {}, buffers, scalars).launch();
  session.commands().confirm();
}

/// A whole-array kernel is launched in parts, and these calls would describe only the part.
void refuse_group_calls(const Binding& binding, const BuiltKernel& built, Session& session) {
  cl_kernel kernel = built.kernel.get();
  const DeviceBody& body = *binding.body;
  if (binding.tuning.enqueue) return;
  const Tuning& tuning = binding.tuning;
  const KernelSource source(
      body.built != nullptr ? ProgramText::of(kernel, session.device().id)
                            : ProgramText{tuning.source != nullptr ? tuning.source : body.source,
                                          tuning.build_options},
      query_text(clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME));
  if (source.text().empty()) {
    return binding.device->log().write(
        Severity::warning, "the kernel " + source.kernel() +
                               " has no source to examine. It must not ask for its group, or for "
                               "the size of its range");
  }
  // The dimensions that every launch has whole. Without groups, a row may take two launches.
  Words uncut{"2"};
  const std::size_t usual = built.group_size;
  if (body.width == 0 || body.group[0] > 0 || body.width < usual || body.width % usual == 0)
    uncut.emplace_back(body.width == 0 ? "1" : "0");
  const auto harmless = [&](const std::string& name) {
    const Words& words = source.reached();
    for (std::size_t at = 0; at < words.size(); ++at) {
      if (words[at] != name) continue;
      if (at + 3 >= words.size() || std::ranges::count(uncut, words[at + 2]) == 0 ||
          words[at + 3] != ")")
        return false;
    }
    return !source.hides_names();
  };
  Names names{"get_group_id", "get_num_groups", "get_global_size", "get_global_linear_id"};
  std::erase_if(names, harmless);
  if (const std::optional<std::string> name = find_use(source, names, session.programs())) {
    throw Unfit("the kernel " + source.kernel() + " calls " + *name +
                ", which whole_kernel cannot answer for. Give it to Runtime::share");
  }
}

/// The most that a launch of `items` items can need of a slot.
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

/// Pinning memory takes a driver about a millisecond for each megabyte.
void prepare_transfers(const Binding& binding, Session& session) {
  constexpr std::size_t large_partial = std::size_t{1} << 20;
  std::size_t sent = 0;
  for (const Array& argument : binding.body->arguments) {
    const auto& array = argument.state();
    if (array->role() == Role::partial && array->bytes() >= large_partial)
      session.memory().prepare_to_read(array->bytes());
    if (array->role() != Role::partial && array->role() != Role::output) sent += array->bytes();
  }
  binding.device->prepare_to_upload(session, sent);
}

}  // namespace

void prepare_ahead(const std::shared_ptr<Device>& device, const Work& work) {
  device->feed(
      [weak = std::weak_ptr(device), work](Session& session) {
        const std::shared_ptr<Device> device = weak.lock();
        device->prepare_to_upload(session, work.bytes);
        for (const DeviceBody& body : work.bodies) {
          const auto binding = std::make_shared<Binding>();
          binding->device = device;
          binding->body = std::make_shared<DeviceBody>(body);
          if (!device->lost()) prepare(binding, session);
        }
      },
      [] {});
}

void prepare(const std::shared_ptr<Binding>& binding, Session& session) {
  const DeviceBody& body = *binding->body;
  binding->device->allow_building();
  try {
    if (body.tune) binding->tuning = body.tune(session.device().info);
    if (!binding->tuning.unsuitable.empty()) throw Unfit(binding->tuning.unsuitable);
    session.sweep();
    for (const Array& argument : body.arguments) {
      const auto& array = argument.state();
      if (array->mirror()) continue;
      if (array->role() == Role::broadcast || array->role() == Role::partial) {
        session.replica(array);
      } else if (body.whole_arrays && array->per_item()) {
        session.replica(array->whole());
      }
    }
    if (body.whole_arrays) {
      for (const auto& storage : binding->mirrored) session.replica(storage);
      binding->mirrored.clear();
      if (!body.enqueue) {
        const Launcher launcher(binding, session, {}, {}, {});
        refuse_group_calls(*binding, launcher.existing_kernel(), session);
      }
    } else {
      session.widen_slots(std::max<std::size_t>(1, slot_need(*binding, binding->grain)));
      if (!body.enqueue) warm_up(binding, session);
    }
    prepare_transfers(*binding, session);
    binding->status = Binding::Status::ready;
  } catch (...) {
    blame_loop(*binding);
  }
}

}  // namespace coexec::detail
