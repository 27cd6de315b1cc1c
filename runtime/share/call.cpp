#include "runtime/share/call.hpp"

namespace coexec::detail {

cl_mem home_of(const ArrayState& role) {
  if (cl_mem buffer = memory_of(role).callers_buffer()) return buffer;
  throw Error(
      "a shared kernel's mirror must be of a cl_mem, at an offset where a sub-buffer can "
      "start, or of an SVM allocation");
}

KernelArgument frozen(const KernelArgument& argument) {
  if (!argument.array || is_role(argument)) return argument;
  KernelArgument plain(KernelArgument::Kind::value, nullptr, 0);
  plain.value.assign(reinterpret_cast<const char*>(argument.array->item(0)),
                     argument.array->bytes());
  return plain;
}

void set_kernel_argument(cl_kernel kernel, std::size_t index, const KernelArgument& argument) {
  const auto set = [&](std::size_t bytes, const void* value) {
    return clSetKernelArg(kernel, index, bytes, value);
  };
  const auto set_buffer = [&](cl_mem buffer) { return set(sizeof buffer, &buffer); };
  cl_int status = CL_SUCCESS;
  switch (argument.kind) {
    case KernelArgument::Kind::value:
      status = set(argument.value.size(), argument.value.data());
      break;
    case KernelArgument::Kind::buffer:
      status = set_buffer(static_cast<cl_mem>(argument.pointer));
      break;
    case KernelArgument::Kind::svm:
      status = clSetKernelArgSVMPointer(kernel, index, argument.pointer);
      break;
    case KernelArgument::Kind::local:
      status = set(argument.bytes, nullptr);
      break;
    case KernelArgument::Kind::array:
      status = is_role(argument) ? set_buffer(home_of(*argument.array))
                                 : set(argument.array->bytes(), argument.array->item(0));
  }
  if (status == CL_SUCCESS) return;
  const std::size_t bytes = frozen(argument).value.size();
  const std::string size = bytes > 0 ? fmt::format(" to a value of {} bytes", bytes) : "";
  check(status, fmt::format("setting argument {}{}", index, size).c_str());
}

Call::Call(const RuntimeState& runtime, Grid grid, std::vector<KernelArgument> arguments)
    : runtime_(&runtime), grid_(grid), arguments_(std::move(arguments)) {
  retained_.reserve(arguments_.size());
  for (const KernelArgument& argument : arguments_)
    retained_.push_back(retain(retained_.size(), argument));
}

Buffer Call::retain(std::size_t index, const KernelArgument& argument) const {
  if (argument.kind == KernelArgument::Kind::buffer && argument.pointer != nullptr)
    return share(static_cast<cl_mem>(argument.pointer));
  if (is_role(argument)) {
    if (BoundMirror::of(argument.array->mirror()).runtime.lock().get() != runtime_)
      throw Error(fmt::format("argument {} is a mirror that another runtime made", index));
    home_of(*argument.array);
  } else if (argument.kind == KernelArgument::Kind::array &&
             (!argument.array || argument.array->role() != Role::scalar)) {
    throw Error(
        fmt::format("argument {} is in host memory. A shared kernel takes a cl_mem, an SVM "
                    "pointer, or a role of a mirror of one",
                    index));
  }
  return {};
}

void Call::set(std::size_t index, KernelArgument argument) {
  if (index >= arguments_.size())
    throw Error(fmt::format("there is no argument {}: it has {}", index, arguments_.size()));
  if (is_role(argument) && grid_.split() + 1 != grid_.global().dimensions)
    throw Error("a role would change how the range is split. Give it to Runtime::share");
  retained_[index] = retain(index, argument);
  arguments_[index] = std::move(argument);
}

Call Call::snapshot() const {
  std::vector<KernelArgument> arguments;
  std::ranges::transform(arguments_, std::back_inserter(arguments), frozen);
  return {*runtime_, grid_, std::move(arguments)};
}

Mirrors Call::mirrors() const {
  std::vector<Array> roles;
  for (const KernelArgument& argument : arguments_) {
    if (is_role(argument)) roles.emplace_back(argument.array);
  }
  return Mirrors(roles);
}

bool Call::holds_mirrors() const {
  return std::ranges::any_of(arguments_, [](const KernelArgument& argument) {
    return is_role(argument) && memory_of(*argument.array).held;
  });
}

void Call::take_mirrors() const {
  for (const KernelArgument& argument : arguments_) {
    if (!is_role(argument)) continue;
    MirrorMemory& memory = memory_of(*argument.array);
    if (memory.held) memory.complete_home([] { return false; });
    if (!memory.held || argument.array->written()) memory.start_from_home();
  }
}

void Call::give_to(cl_kernel kernel) const {
  for (std::size_t index = 0; index < arguments_.size(); ++index)
    set_kernel_argument(kernel, index, arguments_[index]);
}

}  // namespace coexec::detail
