// Included first by each file that Highway compiles once for every instruction set. Such a
// file exports one function, which gives a table of its kernels.
#pragma once

#include <hwy/aligned_allocator.h>
#include <hwy/cache_control.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <tuple>
#include <vector>

namespace coexec {

/// Uninitialised scratch memory, aligned for any vector.
template <class T>
auto aligned_scratch(std::size_t count) {
  auto memory = hwy::AllocateAligned<T>(std::max<std::size_t>(1, count));
  if (!memory) throw std::bad_alloc();
  return memory;
}

}  // namespace coexec
