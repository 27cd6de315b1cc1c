// CLBlast, loaded when it is first used. Linking it would slow the start of every run.
#pragma once

#include <coexec/device_body.hpp>

namespace coexec {

/// Enqueues `products` = a × bᵀ, for row-major float32 matrices of `columns` columns. Throws Unfit
/// if CLBlast is not installed or cannot do it.
void multiply(const Launch& launch, _cl_mem* a, std::size_t a_rows, _cl_mem* b, std::size_t b_rows,
              std::size_t columns, _cl_mem* products);

}  // namespace coexec
