// The rows within a radius of some queries, in the layout that the CPU and devices share.
#pragma once

#include "kernels/distance/list.hpp"

namespace coexec {

/// Each query has a record: room for some matches, in any order, and then two entries that hold its
/// terms and its count. The last looks like a list's kth, so the same kernels shortlist for both.
template <Real T>
class Matches {
 public:
  static constexpr std::size_t spare = 2;

  Matches(std::span<Neighbour<T>> records, std::size_t width) : records_(records), width_(width) {}

  std::size_t queries() const { return records_.size() / width_; }
  std::size_t width() const { return width_; }
  std::size_t room() const { return width_ - spare; }
  Matches slice(Range some) const {
    return {records_.subspan(some.begin * width_, some.size() * width_), width_};
  }

  /// The query is to match the rows from `first` on whose squared distance is at most `edge`.
  void reset(std::size_t query, std::uint32_t first, T edge) const {
    terms(query)[0] = {0, first};
    terms(query)[1] = {edge, 0};
  }
  std::uint32_t first(std::size_t query) const { return terms(query)[0].row; }
  T edge(std::size_t query) const { return terms(query)[1].distance; }
  /// It goes on counting when there is no more room.
  std::size_t count(std::size_t query) const { return terms(query)[1].row; }
  bool overflowed(std::size_t query) const { return count(query) > room(); }
  std::span<Neighbour<T>> of(std::size_t query) const {
    return records_.subspan(query * width_, std::min(count(query), room()));
  }

  void offer(std::size_t query, std::size_t row, T distance) const {
    if (distance > edge(query) || row < first(query)) return;
    const std::size_t at = terms(query)[1].row++;
    if (at < room()) records_[query * width_ + at] = {distance, static_cast<std::uint32_t>(row)};
  }

 private:
  Neighbour<T>* terms(std::size_t query) const { return &records_[query * width_ + room()]; }

  std::span<Neighbour<T>> records_;
  std::size_t width_;
};

}  // namespace coexec
