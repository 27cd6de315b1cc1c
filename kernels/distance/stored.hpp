// The kernels of distance.hpp, on rows that may be narrow. Only those that are picked are widened.
#pragma once

#include "kernels/common/stored_rows.hpp"
#include "kernels/distance/distance.hpp"

namespace coexec {

template <Real T>
class StoredSelection {
 public:
  explicit StoredSelection(StoredRows<T> rows) : rows_(rows), count_(rows.count) {}
  StoredSelection(StoredRows<T> rows, std::span<const std::uint32_t> picks)
      : rows_(rows), picks_(picks.data()), count_(picks.size()) {}

  void nearest(Rows<T> base, Label* labels, T* distances) const {
    for_blocks([&](Selection<T> some, std::size_t first) {
      distance_kernels<T>().nearest(some, base, labels + first,
                                    distances == nullptr ? nullptr : distances + first);
    });
  }
  void nearest_few(Rows<T> base, std::size_t keep, Label* labels, T* distances) const {
    for_blocks([&](Selection<T> some, std::size_t first) {
      distance_kernels<T>().nearest_few(some, base, keep, labels + first * keep, distances + first);
    });
  }
  void paired(Rows<T> base, const Label* labels, T* distances) const {
    for_blocks([&](Selection<T> some, std::size_t first) {
      distance_kernels<T>().paired(some, base, labels + first, distances + first);
    });
  }
  void all_pairs(Rows<T> base, T* distances) const {
    std::vector<T> own;
    for_blocks([&](Selection<T> some, std::size_t first) {
      if (some.count == count_) return distance_kernels<T>().all_pairs(some, base, distances);
      own.resize(some.count * base.count);
      distance_kernels<T>().all_pairs(some, base, own.data());
      for (std::size_t c = 0; c < base.count; ++c)
        std::copy_n(&own[c * some.count], some.count, distances + c * count_ + first);
    });
  }

 private:
  template <class Use>
  void for_blocks(Use use) const {
    if (picks_ == nullptr) return rows_.slice({0, count_}).for_blocks(use);
    if (!rows_.narrow()) return use({rows_.native(), {picks_, count_}}, 0);
    std::vector<T> scratch(std::min(count_, rows_.block()) * rows_.dims);
    for (std::size_t first = 0; first < count_; first += rows_.block()) {
      const std::size_t count = std::min(rows_.block(), count_ - first);
      for (std::size_t i = 0; i < count; ++i)
        rows_.copy_row(picks_[first + i], &scratch[i * rows_.dims]);
      use(Rows<T>{scratch.data(), count, rows_.dims}, first);
    }
  }

  StoredRows<T> rows_;
  const std::uint32_t* picks_ = nullptr;
  std::size_t count_;
};

}  // namespace coexec
