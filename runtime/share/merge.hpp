// Joins two copies of some bytes, by how each differs from what both started with.
#pragma once

#include <cstddef>

namespace coexec::detail {

struct Versions {
  const std::byte* before = nullptr;
  const std::byte* cpu = nullptr;
  std::byte* device = nullptr;
  std::size_t bytes = 0;
};

/// Whether both have changed an element of `unit` bytes (1, 2, 4 or 8), to different values. Even
/// if they changed different bytes of it, joining those could make a value that neither wrote.
bool collide(const Versions& versions, std::size_t unit);

/// Gives the device's version each byte that the CPU has changed.
void merge_into_device(const Versions& versions);

}  // namespace coexec::detail
