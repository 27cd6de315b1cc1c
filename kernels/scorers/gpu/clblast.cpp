#include "kernels/scorers/gpu/clblast.hpp"

#include <clblast.h>
#include <clblast_c.h>
#include <dlfcn.h>

#include <cstring>
#include <filesystem>

namespace coexec {
namespace {

/// clblast::RetrieveParameters, which has no twin in C.
constexpr const char* retrieve_name =
    "_ZN7clblast18RetrieveParametersEP13_cl_device_idRKNSt7__cxx1112basic_stringIcSt11char_trai"
    "tsIcESaIcEEENS_9PrecisionERSt13unordered_mapIS7_mSt4hashIS7_ESt8equal_toIS7_ESaISt4pairIS8"
    "_mEEE";

/// Null if it is not there.
template <class Function>
Function* clblast_function(const char* name) {
  // It is never unloaded: it keeps its programs for the life of the process.
  static void* const library = dlopen("libclblast.so.1", RTLD_NOW | RTLD_LOCAL);
  return reinterpret_cast<Function*>(library != nullptr ? dlsym(library, name) : nullptr);
}

/// Only its file's name says which version it is.
bool is_older_than(const char* file_name, void* function) {
  Dl_info library{};
  dladdr(function, &library);
  std::error_code unknown;
  const std::string own = std::filesystem::canonical(library.dli_fname, unknown).filename();
  return strverscmp(own.c_str(), file_name) < 0;
}

/// Before 1.6.3, one of its kernels for large products is launched with its tile's sides swapped.
/// Unless they are equal, it leaves out part of the product and writes beyond it. Intel's Arc and
/// most of NVIDIA's Turing cards are tuned so, and are given square tiles here, for the whole
/// process.
void square_its_tiles(cl_command_queue queue) {
  static auto* const retrieve =
      clblast_function<decltype(clblast::RetrieveParameters)>(retrieve_name);
  static const bool faulty =
      retrieve != nullptr &&
      is_older_than("libclblast.so.1.6.3", reinterpret_cast<void*>(retrieve));
  if (!faulty) return;
  cl_device_id device = nullptr;
  clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device, nullptr);
  std::unordered_map<std::string, std::size_t> tuning;
  retrieve(device, "Xgemm", clblast::Precision::kSingle, tuning);
  if (tuning["GEMMK"] != 1 || tuning["MWG"] == tuning["NWG"]) return;

  // They are powers of two, and a side must hold a vector for each of its work-items.
  tuning["MWG"] = tuning["NWG"] =
      std::max({std::min(tuning["MWG"], tuning["NWG"]), tuning["MDIMC"] * tuning["VWM"],
                tuning["NDIMC"] * tuning["VWN"]});
  std::vector<const char*> names;
  std::vector<std::size_t> values;
  for (const auto& [name, value] : tuning) {
    names.push_back(name.c_str());
    values.push_back(value);
  }
  if (clblast_function<decltype(CLBlastOverrideParameters)>("CLBlastOverrideParameters")(
          device, "Xgemm", CLBlastPrecisionSingle, names.size(), names.data(), values.data()) !=
      CLBlastSuccess) {
    throw Unfit("it is wrong on this device before version 1.6.3");
  }
}

}  // namespace

void multiply(const KernelLauncher& launcher, DeviceMatrix a, DeviceMatrix b, std::size_t columns,
              cl_mem products) {
  static auto* const gemm = clblast_function<decltype(CLBlastSgemm)>("CLBlastSgemm");
  if (gemm == nullptr) throw Unfit("libclblast.so.1 is not installed");
  // Any new size may be the first to need one of its kernels.
  launcher->allow_building();
  cl_command_queue queue = launcher->queue;
  square_its_tiles(queue);
  cl_event done = nullptr;
  const CLBlastStatusCode status =
      gemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeYes, a.rows, b.rows, columns,
           1, a.values, 0, columns, b.values, 0, columns, 0, products, 0, b.rows, &queue, &done);
  if (status != CLBlastSuccess) throw Unfit("it gave error " + std::to_string(status));
  launcher->watch(done);
}

}  // namespace coexec
