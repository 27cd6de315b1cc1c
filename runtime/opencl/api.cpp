#include "runtime/opencl/api.hpp"

namespace coexec::detail {
namespace {

const char* explain(cl_int status) {
  switch (status) {
    case CL_DEVICE_NOT_AVAILABLE:
      return ": the device is not available";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
      return ": out of device memory";
    case CL_OUT_OF_RESOURCES:
      return ": out of resources";
    case CL_OUT_OF_HOST_MEMORY:
      return ": out of host memory";
    case CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST:
      return ": a command failed on the device";
    case CL_INVALID_KERNEL_NAME:
      return ": the source has no kernel of that name";
    case CL_INVALID_ARG_INDEX:
    case CL_INVALID_ARG_SIZE:
    case CL_INVALID_ARG_VALUE:
    case CL_INVALID_KERNEL_ARGS:
    case CL_INVALID_MEM_OBJECT:
    case CL_INVALID_SAMPLER:
      return ": the arguments do not match the kernel's";
    case CL_INVALID_WORK_DIMENSION:
    case CL_INVALID_WORK_GROUP_SIZE:
    case CL_INVALID_WORK_ITEM_SIZE:
      return ": the kernel cannot have such work-groups";
    default:
      return "";
  }
}

/// The errors that a sound driver gives for a wrong request.
bool is_refusal(cl_int status) {
  return (status <= CL_INVALID_PROGRAM_EXECUTABLE && status >= CL_INVALID_GLOBAL_OFFSET) ||
         status == CL_INVALID_VALUE || status == CL_INVALID_MEM_OBJECT ||
         status == CL_INVALID_SAMPLER || status == CL_INVALID_GLOBAL_WORK_SIZE;
}

std::string failure_while(const char* doing, cl_int status) {
  return std::string("failed while ") + doing + " (OpenCL error " + std::to_string(status) +
         explain(status) + ")";
}

cl_int status_of(const Event& event) {
  return query<cl_int>(clGetEventInfo, event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS);
}

}  // namespace

void check(cl_int status, const char* doing) {
  if (status == CL_SUCCESS) return;
  if (is_refusal(status)) throw Unfit(failure_while(doing, status));
  throw DriverError(failure_while(doing, status));
}

void wait_for(const Event& event) {
  cl_event raw = event.get();
  if (raw == nullptr) return;
  cl_int status = clWaitForEvents(1, &raw);
  // NVIDIA's wait succeeds on a user's event that has failed.
  if (status == CL_SUCCESS) status = std::min(status_of(event), CL_COMPLETE);
  if (status != CL_SUCCESS) throw DriverError(failure_while("running", status));
}

void confirm(const Event& event) {
  if (status_of(event) != CL_COMPLETE) wait_for(event);
}

Event share(const Event& event) {
  check(clRetainEvent(event.get()), "retaining an event");
  return Event(event.get());
}

Buffer share(cl_mem buffer) {
  check(clRetainMemObject(buffer), "retaining a buffer");
  return Buffer(buffer);
}

// The last first: the others are then done, and the thread sleeps only once.
void Commands::confirm() {
  for (; !pending_.empty(); pending_.pop_back()) detail::confirm(pending_.back().first);
}

}  // namespace coexec::detail
