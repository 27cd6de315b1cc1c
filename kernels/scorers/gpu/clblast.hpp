// CLBlast, loaded when it is first used. Linking it would slow the start of every run.
#pragma once

#include "kernels/common/parameters.hpp"

namespace coexec {

struct DeviceMatrix {
  _cl_mem* values = nullptr;
  std::size_t rows = 0;
};

/// Enqueues `products` = a × bᵀ, for row-major float32 matrices of `columns` columns. Throws Unfit
/// if CLBlast is not installed or cannot do it.
void multiply(const KernelLauncher& launcher, DeviceMatrix a, DeviceMatrix b, std::size_t columns,
              _cl_mem* products);

}  // namespace coexec
