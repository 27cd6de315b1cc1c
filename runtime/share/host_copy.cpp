#include "runtime/share/host_copy.hpp"

#include <cstring>

#include "runtime/base/intervals.hpp"

namespace coexec::detail {

void HostCopy::fill(CopyPool& copiers) const {
  if (before != nullptr) copiers.copy(work, before, bytes);
}

void HostCopy::compare(CopyPool& copiers) {
  if (use != Use::audited && use != Use::merged) return;
  changed.resize(divide_up(bytes, block_bytes));
  copiers.share(changed.size(), block_bytes, [this](Range blocks) {
    for (std::size_t block = blocks.begin; block < blocks.end; ++block) {
      const std::size_t at = block * block_bytes;
      changed[block] = std::memcmp(work + at, before + at, std::min(block_bytes, bytes - at)) != 0;
    }
  });
}

Range HostCopy::changed_span() const {
  const std::string_view flags(changed.data(), changed.size());
  const std::size_t first = flags.find(char{1});
  if (first == std::string_view::npos) return {};
  return {first * block_bytes, std::min(bytes, (flags.rfind(char{1}) + 1) * block_bytes)};
}

void HostCopy::each_change(std::byte* device, CopyPool& copiers,
                           const std::function<void(const Versions&)>& visit) const {
  const Range span = changed_span();
  copiers.share(divide_up(span.size(), block_bytes), block_bytes, [&](Range blocks) {
    for (std::size_t block = blocks.begin; block < blocks.end; ++block) {
      const std::size_t at = span.begin + block * block_bytes;
      if (changed[at / block_bytes] == 0) continue;
      visit({before + at, work + at, device + block * block_bytes,
             std::min(block_bytes, bytes - at)});
    }
  });
}

std::byte* CopyStore::take(std::size_t bytes, const Budget& budget, HostCopy& owner) {
  constexpr std::size_t margin = std::size_t{256} << 10;
  owner.room = round_up(bytes, HostCopy::block_bytes);
  const std::size_t needed = owner.room + 2 * margin;
  // The smallest free slot that will do, or else the largest, which is made anew.
  const std::span free = std::span(slots_).subspan(taken_);
  const auto best = std::ranges::min_element(free, {}, [needed](const Slot& slot) {
    return slot.bytes >= needed ? slot.bytes : SIZE_MAX - slot.bytes;
  });
  if (best != free.end()) std::swap(*best, free[0]);
  if (free.empty()) slots_.emplace_back();
  Slot& slot = slots_[taken_++];
  if (slot.bytes < needed) {
    slot = {};
    slot = {budget.allocate(needed, 1), needed};
  }
  owner.owners.push_back(slot.memory);
  return static_cast<std::byte*>(slot.memory.get()) + margin;
}

}  // namespace coexec::detail
