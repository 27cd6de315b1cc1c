#include "tests/support/poses.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <mutex>

#include "tests/support/real_opencl.hpp"

namespace coexec::test {
namespace {

std::mutex pose_mutex;
Driver posed;
std::atomic<cl_device_id> doubled_device;

Driver rewriting(Driver driver, const std::string& from, const std::string& to) {
  driver.rewrites.emplace_back(from, to);
  return driver;
}

/// It tells of the changes to programs, so that a cache keeps those apart.
std::string version_of(const Driver& driver) {
  std::string changes = std::to_string(driver.type) + (driver.flushes ? " flushes" : "") +
                        (driver.modest ? " modest" : "");
  for (const auto& [from, to] : driver.rewrites) changes.append(from).append(to);
  return changes == "0" ? "" : " as " + std::to_string(std::hash<std::string>()(changes));
}

cl_int answer_with(const char* text, std::size_t room, void* value, std::size_t* needed) {
  if (needed != nullptr) *needed = std::strlen(text) + 1;
  if (value != nullptr) std::strncpy(static_cast<char*>(value), text, room);
  return CL_SUCCESS;
}

}  // namespace

Pose::Pose(Driver driver) : earlier_(current()) {
  const std::lock_guard lock(pose_mutex);
  posed = std::move(driver);
}

Pose::~Pose() {
  const std::lock_guard lock(pose_mutex);
  posed = std::move(earlier_);
}

Driver Pose::current() {
  const std::lock_guard lock(pose_mutex);
  return posed;
}

Sabotage::Sabotage(const std::string& from, const std::string& to)
    : Pose(rewriting(current(), from, to)) {}

void list_twice(cl_device_id device) { doubled_device = device; }

}  // namespace coexec::test

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room,
                      cl_device_id* devices, cl_uint* count) {
  std::vector<cl_device_id> ids(64);
  cl_uint found = 0;
  const cl_int status = REAL(clGetDeviceIDs)(platform, type, ids.size(), ids.data(), &found);
  ids.resize(std::min<std::size_t>(found, ids.size()));
  cl_device_id doubled = coexec::test::doubled_device;
  if (const auto at = std::ranges::find(ids, doubled); at != ids.end()) ids.insert(at, doubled);
  std::copy_n(ids.begin(), std::min<std::size_t>(room, ids.size()), devices);
  if (count != nullptr) *count = ids.size();
  return status;
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info what, size_t size, void* value,
                         size_t* needed) {
  const char* name = coexec::test::Pose::current().platform;
  return what == CL_PLATFORM_NAME && name != nullptr
             ? coexec::test::answer_with(name, size, value, needed)
             : REAL(clGetPlatformInfo)(platform, what, size, value, needed);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t size, void* value,
                       size_t* needed) {
  const coexec::test::Driver driver = coexec::test::Pose::current();
  if (what == CL_DEVICE_OPENCL_C_VERSION && driver.language != nullptr)
    return coexec::test::answer_with(driver.language, size, value, needed);
  if (std::array<char, 256> real{}; what == CL_DRIVER_VERSION) {
    REAL(clGetDeviceInfo)(device, what, real.size() - 1, real.data(), nullptr);
    return coexec::test::answer_with((real.data() + coexec::test::version_of(driver)).c_str(), size,
                                     value, needed);
  }
  const cl_int status = REAL(clGetDeviceInfo)(device, what, size, value, needed);
  if (status != CL_SUCCESS || value == nullptr) return status;

  auto* bits = static_cast<cl_bitfield*>(value);
  const auto set = [bits](cl_bitfield bit, bool on) { *bits = on ? *bits | bit : *bits & ~bit; };
  if (what == CL_DEVICE_TYPE && driver.type != 0) *bits = driver.type;
  if (what == CL_DEVICE_SINGLE_FP_CONFIG && driver.type != 0) set(CL_FP_FMA, !driver.slow_fma);
  if (what == CL_DEVICE_SINGLE_FP_CONFIG && driver.denormals) set(CL_FP_DENORM, *driver.denormals);
  if (what == CL_DEVICE_SVM_CAPABILITIES && driver.modest)
    set(CL_DEVICE_SVM_FINE_GRAIN_BUFFER, false);
  // No extension then has "64" in its name.
  if (what == CL_DEVICE_EXTENSIONS && driver.modest)
    std::replace(static_cast<char*>(value), static_cast<char*>(value) + size, '6', '_');
  return status;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
