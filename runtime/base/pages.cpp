// Large host allocations.
#include <sys/mman.h>

#include <cstdlib>
#include <limits>
#include <new>

#include <coexec/array.hpp>

#include "runtime/base/intervals.hpp"

namespace coexec::detail {

std::shared_ptr<void> allocate_pages(std::size_t count, std::size_t element_bytes) {
  constexpr std::size_t page = 4096;
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  if (count > std::numeric_limits<std::size_t>::max() / 2 / element_bytes) throw std::bad_alloc();
  const std::size_t wanted = std::max<std::size_t>(1, count * element_bytes);
  const std::size_t alignment = wanted >= huge_page ? huge_page : page;
  const std::size_t bytes = round_up(wanted, alignment);
  void* pages = std::aligned_alloc(alignment, bytes);
  if (pages == nullptr) throw std::bad_alloc();
  // First touch of small pages costs more than a pass over them.
  if (alignment == huge_page) madvise(pages, bytes, MADV_HUGEPAGE);
  return {pages, std::free};
}

}  // namespace coexec::detail
