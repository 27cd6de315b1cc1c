// Moves a check's data to a scratch buffer and back.
#pragma once

#include "kernels/common/parameters.hpp"

namespace coexec {

_cl_mem* upload(const KernelLauncher& launcher, std::size_t scratch,
                const std::ranges::contiguous_range auto& data) {
  const std::span bytes = std::as_bytes(std::span(data));
  _cl_mem* buffer = launcher->scratch(scratch, bytes.size());
  launcher->write(buffer, bytes);
  return buffer;
}

void download(const KernelLauncher& launcher, _cl_mem* buffer,
              std::ranges::contiguous_range auto& data) {
  launcher->read(buffer, std::as_writable_bytes(std::span(data)));
}

}  // namespace coexec
