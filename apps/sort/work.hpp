// How much of a sort a device could help with: the pieces, which cross the bus both ways.
#pragma once

namespace coexec::sort {

inline double piece_core_seconds(double record_bytes) {
  constexpr double bytes_sorted_a_second = 6e8;
  return record_bytes / bytes_sorted_a_second;
}

}  // namespace coexec::sort
