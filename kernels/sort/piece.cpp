#include "kernels/sort/piece.hpp"

#include <hwy/contrib/sort/vqsort.h>
#include <hwy/targets.h>

#include <algorithm>
#include <tuple>

namespace coexec {

template <class Record>
void quick_sort(std::span<Record> records) {
  // Without vectors, VQSort aborts on keys of 128 bits.
  if (std::same_as<Record, WideRecord> &&
      (hwy::SupportedTargets() & ~(HWY_SCALAR | HWY_EMU128)) == 0) {
    return std::sort(records.begin(), records.end());
  }
  using Lane = std::conditional_t<std::same_as<Record, WideRecord>, hwy::uint128_t, Record>;
  hwy::Sorter()(reinterpret_cast<Lane*>(records.data()), records.size(), hwy::SortAscending());
}

// Every comparator puts the less first, so records past the end, being infinite, never move.
template <class Record>
void bitonic_sort(std::span<Record> records) {
  const std::size_t count = records.size();
  const auto order = [](Record& a, Record& b) {
    std::tie(a, b) = std::pair(std::min(a, b), std::max(a, b));
  };
  for (std::size_t run = 1; run < count; run *= 2) {
    for (std::size_t middle = run; middle < count; middle += 2 * run) {
      for (std::size_t i = 0; i < std::min(run, count - middle); ++i)
        order(records[middle - 1 - i], records[middle + i]);
    }
    for (std::size_t gap = run / 2; gap > 0; gap /= 2) {
      for (std::size_t middle = gap; middle < count; middle += 2 * gap) {
        for (std::size_t i = middle; i < std::min(middle + gap, count); ++i)
          order(records[i - gap], records[i]);
      }
    }
  }
}

template void quick_sort(std::span<std::uint32_t>);
template void quick_sort(std::span<std::uint64_t>);
template void quick_sort(std::span<WideRecord>);
template void bitonic_sort(std::span<std::uint32_t>);
template void bitonic_sort(std::span<std::uint64_t>);
template void bitonic_sort(std::span<WideRecord>);

}  // namespace coexec
