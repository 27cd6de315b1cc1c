// The searches of search.hpp, on the 8-bit copy.
#pragma once

#include "kernels/neighbours/lists.hpp"

namespace coexec {

template <Real T>
void search_bytes(const Points<T>& base, Lists<T>& lists);

template <Real T>
void count_bytes(Rows<T> queries, const Points<T>& base, std::span<const T> levels,
                 std::uint32_t* counts);

}  // namespace coexec
