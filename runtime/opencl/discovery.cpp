#include "runtime/opencl/discovery.hpp"

#include <algorithm>
#include <charconv>
#include <sstream>

#include "runtime/base/process.hpp"

namespace coexec {
namespace detail {
namespace {

template <class Id, class Function, class... Arguments>
std::vector<Id> list(Function function, Arguments... arguments) {
  cl_uint count = 0;
  if (function(arguments..., 0, nullptr, &count) != CL_SUCCESS) return {};
  std::vector<Id> ids(count);
  if (count == 0 || function(arguments..., count, ids.data(), nullptr) != CL_SUCCESS) return {};
  return ids;
}

bool mentions(std::string_view text, std::string_view part) {
  const auto fold = [](unsigned char letter) { return std::tolower(letter); };
  return !std::ranges::search(text, part, {}, fold, fold).empty();
}

std::vector<std::size_t> matching(std::span<const DeviceInfo> present, std::string_view word) {
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error == std::errc() && end == word.data() + word.size() && number < present.size()) {
    return {number};
  }
  // A longer number may be part of a name, as in 4090; a digit is a position or a mistake.
  if (error == std::errc() && word.size() < 3) return {};
  std::vector<std::size_t> matches;
  for (std::size_t i = 0; i < present.size(); ++i) {
    if (mentions(present[i].name, word) || mentions(present[i].platform, word))
      matches.push_back(i);
  }
  return matches;
}

std::string catalogue(std::span<const DeviceInfo> present) {
  if (present.empty()) return "No OpenCL device was found. " + std::string(driver_advice) + ".";
  std::string text = "The devices are";
  for (std::size_t i = 0; i < present.size(); ++i) {
    text += (i > 0 ? ", " : " ") + std::to_string(i) + " (" + present[i].name + ")";
  }
  return text + ".";
}

/// Where an address is missing, two drivers that list a vendor's GPUs are taken to list the same.
bool are_twins(const Found& a, const Found& b) {
  if (a.info.platform == b.info.platform) return false;
  if (a.address && b.address) return a.address == b.address;
  return a.vendor_id == b.vendor_id || a.info.name == b.info.name;
}

}  // namespace

Found describe(cl_device_id id) {
  const auto text = [id](cl_device_info what) { return query_text(clGetDeviceInfo, id, what); };
  const auto size = [id](cl_device_info what) {
    return query<cl_ulong>(clGetDeviceInfo, id, what);
  };
  const auto word = [id](cl_device_info what) { return query<cl_uint>(clGetDeviceInfo, id, what); };
  const std::string extensions = text(CL_DEVICE_EXTENSIONS);
  const cl_device_type type = size(CL_DEVICE_TYPE);
  // A 1.2 driver rejects this question, which is the same as "none".
  cl_device_svm_capabilities svm = 0;
  clGetDeviceInfo(id, CL_DEVICE_SVM_CAPABILITIES, sizeof svm, &svm, nullptr);
  constexpr cl_device_info nvidia_major = 0x4000;
  const bool nvidia = mentions(extensions, "cl_nv_device_attribute_query");
  auto* platform = query<cl_platform_id>(clGetDeviceInfo, id, CL_DEVICE_PLATFORM);
  const cl_device_fp_config floats = size(CL_DEVICE_SINGLE_FP_CONFIG);
  return {id,
          {.name = text(CL_DEVICE_NAME),
           .vendor = text(CL_DEVICE_VENDOR),
           .platform = query_text(clGetPlatformInfo, platform, CL_PLATFORM_NAME),
           .driver = text(CL_DRIVER_VERSION),
           .type = (type & CL_DEVICE_TYPE_CPU) != 0   ? DeviceInfo::Type::cpu
                   : (type & CL_DEVICE_TYPE_GPU) != 0 ? DeviceInfo::Type::gpu
                                                      : DeviceInfo::Type::accelerator,
           .compute_units = word(CL_DEVICE_MAX_COMPUTE_UNITS),
           .largest_group = query<std::size_t>(clGetDeviceInfo, id, CL_DEVICE_MAX_WORK_GROUP_SIZE),
           .global_memory = size(CL_DEVICE_GLOBAL_MEM_SIZE),
           .local_memory = size(CL_DEVICE_LOCAL_MEM_SIZE),
           .largest_buffer = size(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
           .alignment = std::max(1U, word(CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8),
           .unified_memory = word(CL_DEVICE_HOST_UNIFIED_MEMORY) != 0,
           .fine_grained_svm = (svm & CL_DEVICE_SVM_FINE_GRAIN_BUFFER) != 0,
           .doubles = mentions(extensions, "cl_khr_fp64"),
           .denormals = (floats & CL_FP_DENORM) != 0,
           .atomics64 = mentions(extensions, "cl_khr_int64_base_atomics"),
           .nvidia_generation = nvidia ? word(nvidia_major) : 0,
           .slow_fma = (floats & CL_FP_FMA) == 0,
           .passed_over = against_using(id),
           .integer_dots = mentions(extensions, "cl_khr_integer_dot_product") &&
                           text(CL_DEVICE_VERSION).starts_with("OpenCL 3")},
          word(CL_DEVICE_VENDOR_ID),
          pci_address(id, extensions)};
}

void pass_over_twins(std::span<Found> devices) {
  for (std::size_t i = 0; i < devices.size(); ++i) {
    std::string& why = devices[i].info.passed_over;
    for (std::size_t other = 0; other < i && why.empty(); ++other) {
      if (devices[other].info.passed_over.empty() && are_twins(devices[other], devices[i]))
        why = "another driver has it, as device " + std::to_string(other);
    }
  }
}

std::vector<Found> discover(const std::function<void(const Error&)>& on_skipping) {
  std::vector<Found> found;
  if (in_forked_child()) return found;
  for (cl_platform_id platform : list<cl_platform_id>(clGetPlatformIDs)) {
    for (cl_device_id id : list<cl_device_id>(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL)) {
      try {
        found.push_back(describe(id));
      } catch (const Error& error) {
        if (on_skipping) on_skipping(error);
      }
    }
  }
  // The loader's order of platforms is arbitrary. By name, AMD's, Intel's and NVIDIA's own come
  // before PoCL and rusticl.
  std::ranges::stable_sort(found, {}, [](const Found& device) {
    return std::tie(device.info.type, device.info.platform);
  });
  pass_over_twins(found);
  return found;
}

std::vector<std::size_t> select_devices(std::span<const DeviceInfo> present,
                                        std::string_view request, bool required) {
  std::vector<std::size_t> chosen;
  if (request == "auto") {
    for (std::size_t i = 0; i < present.size(); ++i) {
      if (present[i].passed_over.empty()) chosen.push_back(i);
    }
    if (chosen.empty() && required) {
      throw Error("a device share above 0 needs a GPU, and none was found. " +
                  std::string(driver_advice) +
                  (present.empty() ? "."
                                   : ". Or choose --device 0 to use " + present[0].platform + " (" +
                                         present[0].passed_over + ")."));
    }
    return chosen;
  }

  std::istringstream words{std::string(request) + ","};
  for (std::string word; std::getline(words, word, ',');) {
    const std::vector<std::size_t> matches = matching(present, word);
    if (matches.empty()) throw Error("there is no device \"" + word + "\". " + catalogue(present));
    for (const std::size_t match : matches) {
      if (std::ranges::count(chosen, match) == 0) chosen.push_back(match);
    }
  }
  return chosen;
}

std::vector<std::array<std::size_t, 2>> deal_out(std::size_t count, std::size_t process,
                                                 std::size_t processes) {
  if (count > 0 && count < processes)
    return {{process % count, (processes - process % count + count - 1) / count}};
  std::vector<std::array<std::size_t, 2>> own;
  for (std::size_t position = process; position < count; position += processes)
    own.push_back({position, 1});
  return own;
}

}  // namespace detail

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> infos;
  for (detail::Found& device : detail::discover()) infos.push_back(std::move(device.info));
  return infos;
}

}  // namespace coexec
