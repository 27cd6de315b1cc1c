// The order in which the places are taken.
#pragma once

#include "apps/outliers/cells.hpp"

namespace coexec::outliers {

/// Blocks of places come in a random order: first one place of each, which sets the cutoff, and
/// then the rest of each together. Blocks of one are a plain shuffle. Longer ones suit rows in a
/// file.
class ScanOrder {
 public:
  ScanOrder(std::size_t count, std::size_t block, Random random)
      : count_(count), block_(block), blocks_(shuffle((count + block - 1) / block, random)) {}

  /// There must be as many left.
  Places take(std::size_t size) {
    Places places;
    places.reserve(size);
    for (; places.size() < size; ++turn_) {
      if (const std::size_t place = place_at(turn_); place < count_)
        places.push_back(static_cast<std::uint32_t>(place));
    }
    return places;
  }

 private:
  std::size_t place_at(std::size_t turn) const {
    if (turn < blocks_.size()) return blocks_[turn] * block_;
    turn -= blocks_.size();
    return blocks_[turn / (block_ - 1)] * block_ + 1 + turn % (block_ - 1);
  }

  std::size_t count_;
  std::size_t block_;
  Places blocks_;
  std::size_t turn_ = 0;
};

}  // namespace coexec::outliers
