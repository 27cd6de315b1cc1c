#include "runtime/share/merge.hpp"

#include <cstdint>
#include <cstring>

namespace coexec::detail {
namespace {

template <class Unit>
Unit unit_at(const std::byte* bytes) {
  Unit unit = 0;
  std::memcpy(&unit, bytes, sizeof unit);
  return unit;
}

// With no early exit, so that it is vectorised.
template <class Unit>
bool collide_in(const Versions& versions) {
  const auto [before, cpu, device, bytes] = versions;
  Unit found = 0;
  for (std::size_t at = 0; at + sizeof(Unit) <= bytes; at += sizeof(Unit)) {
    const auto old = unit_at<Unit>(before + at);
    const auto ours = unit_at<Unit>(cpu + at);
    const auto theirs = unit_at<Unit>(device + at);
    found |= static_cast<Unit>((ours != old) & (theirs != old) & (ours != theirs));
  }
  return found != 0;
}

}  // namespace

bool collide(const Versions& versions, std::size_t unit) {
  const auto [before, cpu, device, bytes] = versions;
  if (std::memcmp(before, device, bytes) == 0) return false;
  const std::size_t whole = bytes / unit * unit;
  return collide_in<std::uint8_t>({before + whole, cpu + whole, device + whole, bytes - whole}) ||
         (unit == 1   ? collide_in<std::uint8_t>(versions)
          : unit == 2 ? collide_in<std::uint16_t>(versions)
          : unit == 4 ? collide_in<std::uint32_t>(versions)
                      : collide_in<std::uint64_t>(versions));
}

void merge_into_device(const Versions& versions) {
  const auto [before, cpu, device, bytes] = versions;
  for (std::size_t at = 0; at < bytes; ++at) {
    const std::byte ours = cpu[at];
    const std::byte theirs = device[at];
    device[at] = ours != before[at] ? ours : theirs;
  }
}

}  // namespace coexec::detail
