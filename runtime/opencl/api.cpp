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
      return ": the arguments do not match the kernel's";
    default:
      return "";
  }
}

}  // namespace

void check(cl_int status, const char* doing) {
  if (status == CL_SUCCESS) return;
  throw Error(std::string("failed while ") + doing + " (OpenCL error " + std::to_string(status) +
              explain(status) + ")");
}

void wait_for(const Event& event) {
  cl_event raw = event.get();
  if (raw != nullptr) check(clWaitForEvents(1, &raw), "running");
}

}  // namespace coexec::detail
