#include "runtime/loop/launcher.hpp"

namespace coexec::detail {
namespace {

constexpr std::size_t usual_group = 64;

void set_arguments(cl_kernel kernel, std::span<const Argument> arguments) {
  for (cl_uint index = 0; index < arguments.size(); ++index) {
    const std::string& bytes = arguments[index].bytes;
    if (bytes.empty()) continue;
    try {
      check(clSetKernelArg(kernel, index, bytes.size(), bytes.data()), "setting an argument");
    } catch (const Unfit& refusal) {
      throw Unfit("the kernel " + query_text(clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME) +
                  " does not take these " + std::to_string(bytes.size()) + " bytes as argument " +
                  std::to_string(index) + ": it " + refusal.what());
    }
  }
}

}  // namespace

Launcher::Launcher(const std::shared_ptr<Binding>& binding, Session& session, Range items,
                   std::span<const cl_mem> buffers, std::span<const std::vector<std::byte>> scalars,
                   const Pass* pass)
    : binding_(*binding),
      session_(session),
      kernel_cache_(session.kernel_cache(binding)),
      scalars_(scalars),
      pass_(pass) {
  this->items = items;
  this->queue = session.queue();
  this->buffers = buffers;
}

void Launcher::launch() const {
  const DeviceBody& body = *binding_.body;
  if (!body.enqueue && !binding_.tuning.enqueue) {
    if (body.whole_arrays) return run_existing();
    return run(body.name, binding_.tuning, items.size(), arguments());
  }
  began_ = true;
  if (!body.enqueue) binding_.tuning.enqueue(*this);
  cl_event theirs = body.enqueue ? body.enqueue(*this) : nullptr;
  watch(theirs);
  session_.commands().add(enqueue("launching", theirs, clEnqueueBarrierWithWaitList, queue));
}

template <class... Sizes>
void Launcher::enqueue_kernel(cl_kernel kernel, Sizes... sizes) const {
  if (pass_ != nullptr) std::ignore = pass_->host_access(*binding_.device);
  session_.commands().add(
      enqueue("launching", nullptr, clEnqueueNDRangeKernel, queue, kernel, sizes...));
  began_ = true;
}

std::vector<Argument> Launcher::arguments() const {
  std::vector<Argument> all{cl_ulong{items.begin}, cl_ulong{items.size()}};
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    Argument& argument = all.emplace_back(buffers[i]);
    if (buffers[i] != nullptr) continue;
    argument.bytes.assign(reinterpret_cast<const char*>(scalars_[i].data()), scalars_[i].size());
  }
  return all;
}

const BuiltKernel& Launcher::build(const std::string& name, const Tuning& tuning,
                                   std::size_t arguments) const {
  BuiltKernel& built = kernel_cache_.kernels[{tuning.source, name + ' ' + tuning.build_options}];
  if (built.kernel) return built;
  allow_building();
  cl_program program = session_.programs().get(
      tuning.source != nullptr ? tuning.source : binding_.body->source, tuning.build_options, name);
  cl_int status = CL_SUCCESS;
  Kernel kernel(clCreateKernel(program, name.c_str(), &status));
  if (status == CL_INVALID_KERNEL_NAME) throw Unfit("the source has no kernel named " + name);
  check(status, "making a kernel");

  const auto wanted = query<cl_uint>(clGetKernelInfo, kernel.get(), CL_KERNEL_NUM_ARGS);
  if (wanted != arguments) {
    throw Unfit("the kernel " + name + " takes " + std::to_string(wanted) +
                " arguments, but is given " +
                (binding_.body->whole_arrays
                     ? std::to_string(arguments)
                     : "first, count and " + std::to_string(arguments - 2) + " more"));
  }
  const auto limit = [&](cl_kernel_work_group_info what) {
    return query<std::size_t>(clGetKernelWorkGroupInfo, kernel.get(), session_.device().id, what);
  };
  const std::size_t largest = limit(CL_KERNEL_WORK_GROUP_SIZE);
  if (tuning.group_size > largest) {
    throw Unfit("the kernel " + name + " cannot have work-groups of " +
                std::to_string(tuning.group_size));
  }
  if (const std::size_t needed = limit(CL_KERNEL_LOCAL_MEM_SIZE);
      needed > session_.device().info.local_memory) {
    throw Unfit("the kernel " + name + " needs " + std::to_string(needed) +
                " bytes of local memory, which is more than there is");
  }
  // Always the same size: PoCL compiles again for each.
  built = {std::move(kernel),
           tuning.group_size > 0 ? tuning.group_size : std::min(usual_group, largest)};
  return built;
}

void Launcher::run(const std::string& name, const Tuning& tuning, std::size_t count,
                   const std::vector<Argument>& arguments) const {
  const auto& [kernel, group_size] = build(name, tuning, arguments.size());
  set_arguments(kernel.get(), arguments);
  const std::size_t per_group = group_size * std::max<std::size_t>(1, tuning.items_per_work_item);
  std::size_t groups = std::max<std::size_t>(1, divide_up(count, per_group));
  if (tuning.most_groups > 0) groups = std::min(groups, tuning.most_groups);
  const std::size_t work_items = groups * group_size;
  enqueue_kernel(kernel.get(), 1, nullptr, &work_items, &group_size);
}

const BuiltKernel& Launcher::existing_kernel() const {
  const DeviceBody& body = *binding_.body;
  if (body.built == nullptr) return build(body.name, binding_.tuning, body.arguments.size());
  BuiltKernel& built = kernel_cache_.kernels[{}];
  if (built.kernel) return built;
  check(clRetainKernel(body.built), "retaining a kernel");
  built.kernel.reset(body.built);
  built.group_size =
      std::min(usual_group, query<std::size_t>(clGetKernelWorkGroupInfo, body.built,
                                               session_.device().id, CL_KERNEL_WORK_GROUP_SIZE));
  return built;
}

// Left to choose, a driver would take a poor group for an odd size, and PoCL would compile again
// for each. So the range is exact in two launches: whole groups, and the rest.
void Launcher::run_existing() const {
  const DeviceBody& body = *binding_.body;
  const auto& [kernel, usual] = existing_kernel();
  const std::vector<Argument> all = arguments();
  set_arguments(kernel.get(), std::span(all).subspan(2));
  const bool flat = body.width == 0;
  const Range along = flat ? items : Range{0, body.width};
  const auto run_part = [&, handle = kernel.get()](Range part, std::array<std::size_t, 2> group) {
    if (part.empty()) return;
    const std::array offset{part.begin, items.begin};
    const std::array size{round_up(part.size(), group[0]), round_up(items.size(), group[1])};
    enqueue_kernel(handle, flat ? 1 : 2, offset.data(), size.data(), group.data());
  };
  if (body.group[0] > 0) return run_part(along, body.group);
  const std::size_t rest = along.size() % usual;
  run_part({along.begin, along.end - rest}, {usual, 1});
  run_part({along.end - rest, along.end}, {flat ? 1 : rest, 1});
}

cl_mem Launcher::scratch(std::size_t index, std::size_t bytes) const {
  return session_.scratch(kernel_cache_, index, bytes);
}

void Launcher::write(cl_mem buffer, std::span<const std::byte> bytes) const {
  session_.commands().add(enqueue("uploading", nullptr, clEnqueueWriteBuffer, queue, buffer,
                                  CL_TRUE, 0, bytes.size(), bytes.data()));
}

void Launcher::read(cl_mem buffer, std::span<std::byte> bytes) const {
  session_.commands().add(enqueue("reading results", nullptr, clEnqueueReadBuffer, queue, buffer,
                                  CL_TRUE, 0, bytes.size(), bytes.data()));
  session_.commands().confirm();
}

std::size_t Launcher::room() const { return session_.room_beside(binding_.body->arguments); }

void Launcher::wait() const { session_.wait(); }

void Launcher::watch(cl_event event) const {
  if (event != nullptr) session_.commands().add(Event(event));
}

void Launcher::allow_building() const { binding_.device->allow_building(); }

std::optional<std::string> Launcher::recall(const std::string& question) const {
  return session_.programs().recall(question);
}

void Launcher::remember(const std::string& question, const std::string& answer) const {
  session_.programs().remember(question, answer);
}

void Launcher::warn(const std::string& message) const {
  binding_.device->log().write(Severity::warning, binding_.device->info().name + " " + message);
}

void Launcher::inform(const std::string& message) const {
  binding_.device->log().info("{} {}", binding_.device->info().name, message);
}

void blame_loop(Binding& binding) {
  try {
    throw;
  } catch (const DriverError&) {
    throw;
  } catch (const Cancelled&) {
    throw;
  } catch (const std::exception& mistake) {
    binding.unfit_because = mistake.what();
  } catch (...) {
    binding.unfit_because = "its body threw";
  }
  binding.status = Binding::Status::unfit;
}

bool visit_binding(const std::shared_ptr<Binding>& binding, RuntimeState& runtime,
                   std::function<void(const std::shared_ptr<Binding>&, Session&)> task) {
  const auto done = std::make_shared<EventCount>();
  binding->device->feed(
      [weak = std::weak_ptr(binding), task = std::move(task)](Session& session) {
        const auto alive = weak.lock();
        if (!alive || !alive->ready()) return;
        try {
          task(alive, session);
        } catch (...) {
          blame_loop(*alive);
        }
        session.wait();
      },
      [done] { done->notify(); });
  while (done->epoch() == 0 && !binding->device->check_lost()) {
    runtime.throw_if_cancelled();
    done->wait(0, watch_seconds);
  }
  runtime.deliver_log();
  return binding->ready();
}

}  // namespace coexec::detail
