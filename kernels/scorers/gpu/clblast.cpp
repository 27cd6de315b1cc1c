#include "kernels/scorers/gpu/clblast.hpp"

#include <clblast_c.h>
#include <dlfcn.h>

namespace coexec {

void multiply(const KernelLauncher& launcher, DeviceMatrix a, DeviceMatrix b, std::size_t columns,
              cl_mem products) {
  // It is never unloaded: it keeps its programs for the life of the process.
  static const auto gemm = [] {
    void* library = dlopen("libclblast.so.1", RTLD_NOW | RTLD_LOCAL);
    return reinterpret_cast<decltype(&CLBlastSgemm)>(
        library != nullptr ? dlsym(library, "CLBlastSgemm") : nullptr);
  }();
  if (gemm == nullptr) throw Unfit("libclblast.so.1 is not installed");
  // Any new size may be the first to need one of its kernels.
  launcher->allow_building();
  cl_command_queue queue = launcher->queue;
  const CLBlastStatusCode status =
      gemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeYes, a.rows, b.rows, columns,
           1, a.values, 0, columns, b.values, 0, columns, 0, products, 0, b.rows, &queue, nullptr);
  if (status != CLBlastSuccess) throw Unfit("it gave error " + std::to_string(status));
}

}  // namespace coexec
