// Sorts records on one CPU core.
#pragma once

#include <span>

#include "kernels/sort/record.hpp"

namespace coexec {

/// VQSort.
template <class Record>
void quick_sort(std::span<Record> records);

template <class Record>
void bitonic_sort(std::span<Record> records);

}  // namespace coexec
