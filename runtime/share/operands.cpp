#include "runtime/share/operands.hpp"

namespace coexec::detail {
namespace {

/// No query gives an allocation's size, but a driver should refuse a larger buffer over it. 0 if
/// this one does not.
std::size_t svm_bytes(cl_context context, void* pointer, std::size_t largest) {
  const auto fits = [&](std::size_t bytes) {
    cl_int status = CL_SUCCESS;
    const Buffer over(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, bytes, pointer, &status));
    return status != CL_INVALID_BUFFER_SIZE;
  };
  Range sizes{1, 2};
  for (; fits(sizes.end); sizes = {sizes.end, 2 * sizes.end}) {
    if (2 * sizes.end > largest) return 0;
  }
  while (sizes.size() > 1) {
    const std::size_t middle = sizes.begin + sizes.size() / 2;
    (fits(middle) ? sizes.begin : sizes.end) = middle;
  }
  return sizes.begin;
}

Buffer over_svm(const KernelArgument& argument, std::size_t index, const Device& device) {
  auto* context = query<cl_context>(clGetCommandQueueInfo, device.adopted(), CL_QUEUE_CONTEXT);
  const auto wrap = [&](std::size_t bytes) {
    return Buffer(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, bytes, argument.pointer, nullptr));
  };
  // Any other buffer could be a copy, and making it could read beyond the allocation.
  const Buffer first = wrap(1);
  if (!first ||
      query<cl_bool>(clGetMemObjectInfo, first.get(), CL_MEM_USES_SVM_POINTER) == CL_FALSE)
    throw Unfit(fmt::format("argument {} is not the start of an SVM allocation", index));
  const std::size_t bytes =
      argument.bytes > 0 ? argument.bytes
                         : svm_bytes(context, argument.pointer, device.info().largest_buffer);
  if (Buffer whole = bytes > 0 ? wrap(bytes) : Buffer()) return whole;
  throw Unfit(fmt::format(
      "the size of argument {} is not known. Give it as coexec::svm(pointer, bytes)", index));
}

Operand describe_operand(Buffer owned, std::size_t index) {
  cl_mem buffer = owned.get();
  if (query<cl_mem_object_type>(clGetMemObjectInfo, buffer, CL_MEM_TYPE) != CL_MEM_OBJECT_BUFFER)
    throw Unfit(fmt::format("argument {} is an image or a pipe", index));
  const auto flags = query<cl_mem_flags>(clGetMemObjectInfo, buffer, CL_MEM_FLAGS);
  if ((flags & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY)) != 0)
    throw Unfit(fmt::format("the flags of argument {} keep the host from reading it", index));
  const auto bytes = query<std::size_t>(clGetMemObjectInfo, buffer, CL_MEM_SIZE);
  auto* parent = query<cl_mem>(clGetMemObjectInfo, buffer, CL_MEM_ASSOCIATED_MEMOBJECT);
  const auto offset = query<std::size_t>(clGetMemObjectInfo, buffer, CL_MEM_OFFSET);
  // Intel's driver leaves the offset out of a sub-buffer's address, and for SVM names a parent that
  // it will not answer for.
  std::uintptr_t address = 0;
  const bool from_parent =
      parent != nullptr &&
      clGetMemObjectInfo(parent, CL_MEM_HOST_PTR, sizeof address, &address, nullptr) == CL_SUCCESS;
  if (!from_parent) address = query<std::uintptr_t>(clGetMemObjectInfo, buffer, CL_MEM_HOST_PTR);
  const std::size_t start = address + (from_parent ? offset : 0);
  return {.buffer = std::move(owned),
          .bytes = bytes,
          .arguments = {index},
          .flags = flags,
          .within = address != 0        ? nullptr
                    : parent != nullptr ? parent
                                        : buffer,
          .extent = {start, start + bytes}};
}

}  // namespace

Operands operands_of(const Call& call, const Device& device, std::size_t largest_buffer) {
  Operands operands;
  const std::span arguments = call.arguments();
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const KernelArgument& argument = arguments[index];
    if (argument.pointer == nullptr && !is_role(argument)) continue;
    const auto same = std::ranges::find_if(operands, [&](const Operand& earlier) {
      const KernelArgument& first = arguments[earlier.arguments[0]];
      return !earlier.role && first.pointer == argument.pointer && first.bytes == argument.bytes;
    });
    if (same != operands.end()) {
      same->arguments.push_back(index);
      continue;
    }
    Buffer buffer = is_role(argument) ? share(home_of(*argument.array))
                    : argument.kind == KernelArgument::Kind::svm
                        ? over_svm(argument, index, device)
                        : share(static_cast<cl_mem>(argument.pointer));
    operands.push_back(describe_operand(std::move(buffer), index));
    operands.back().role = argument.array;
    if (operands.back().bytes > largest_buffer)
      throw Unfit(fmt::format("argument {} is too large for the CPU's driver", index));
  }
  return operands;
}

double copying_seconds(const Operands& operands) {
  // A buffer that is only read is gone over twice, and one that is written four times.
  constexpr double bytes_a_second = 8e9;
  double bytes = 0;
  for (const Operand& operand : operands) {
    const double times = !operand.role ? 2 : memory_of(*operand.role).held ? 0.25 : 0.5;
    bytes += times * static_cast<double>(operand.bytes);
  }
  return bytes / bytes_a_second;
}

}  // namespace coexec::detail
