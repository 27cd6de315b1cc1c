// The connected groups of a graph whose edges stream by: a union-find forest (Tarjan, 1975) in
// which each root is its group's lowest row.
#pragma once

#include "apps/common/paging.hpp"

namespace coexec::knn {

class Groups {
 public:
  Groups(const Runtime& runtime, std::size_t rows)
      : runtime_(runtime),
        parents_(runtime.allocate<std::int64_t>(rows)),
        paged_(beyond_room(runtime, rows * sizeof(std::int64_t))),
        count_(rows) {
    runtime.for_each(rows, step_of(sizeof(std::int64_t)), [&](Range some) {
      std::iota(&parents_[some.begin], parents_.data() + some.end, some.begin);
    });
  }

  void join(std::int64_t a, std::int64_t b) {
    a = root_of(a);
    b = root_of(b);
    if (a == b) return;
    parents_[std::max(a, b)] = std::min(a, b);
    --count_;
  }
  std::size_t count() const { return count_; }

  /// Each row's lowest. Nothing may be joined afterwards.
  SharedArray<std::int64_t> lowest_rows() {
    for (std::size_t row = 0; row < parents_.size(); ++row) {
      tend_at(runtime_, row);
      parents_[row] = root_of(static_cast<std::int64_t>(row));
    }
    return parents_;
  }

 private:
  /// Halves the path as it goes.
  std::int64_t root_of(std::int64_t row) {
    if (paged_ && ++finds_ % 16 == 0) tend(runtime_);
    while (parents_[row] != row) row = parents_[row] = parents_[parents_[row]];
    return row;
  }

  const Runtime& runtime_;
  SharedArray<std::int64_t> parents_;
  bool paged_;
  std::size_t count_;
  std::size_t finds_ = 0;
};

}  // namespace coexec::knn
