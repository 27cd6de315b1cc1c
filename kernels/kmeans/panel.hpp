// The quantised centroids, in groups of near neighbours, with how far each has moved.
#pragma once

#include "kernels/kmeans/bound.hpp"
#include "kernels/scorers/cpu/quantiser.hpp"

namespace coexec {

/// An integer for each centroid, with room after them to load two whole vectors.
class Lookup {
 public:
  explicit Lookup(std::size_t size) : size_(size), values_(size + 32) {}

  std::size_t size() const { return size_; }
  const std::int32_t* data() const { return values_.data(); }
  std::int32_t& operator[](std::size_t index) { return values_[index]; }
  std::int32_t operator[](std::size_t index) const { return values_[index]; }

 private:
  std::size_t size_;
  std::vector<std::int32_t> values_;
};

/// A centroid's slot is its place in the order of groups.
struct Panel {
  Panel(std::size_t k, std::size_t dims, std::size_t most_groups = 256);

  Range slots(std::size_t group) const {
    return {group * group_size, std::min(k, (group + 1) * group_size)};
  }

  /// For a pass, place() each centroid, from any thread; regroup() if no bound need survive;
  /// round() each; and seal().
  template <Real T>
  void place(const Quantiser<T>& quantiser, Label label, std::span<const T> centroid);
  void regroup(std::span<const Label> order);
  void round(Label label);
  void seal();

  std::size_t k;
  std::size_t dims;
  std::size_t words;
  std::size_t group_size;
  std::size_t groups;
  std::int32_t index_mask;  ///< The low bits of a score, which hold the place within the group.
  float slack = 0;
  bool any_out_of_range = false;

  // By slot.
  std::vector<QuantisedWord> negated;
  std::vector<std::int32_t> half_norms;
  Lookup labels;

  // By label.
  std::vector<std::uint32_t> slot_of;
  std::vector<std::uint16_t> group_of;
  std::vector<float> positions;
  std::vector<Bound> drift;  ///< Of its position, since the last pass.
  /// `unbounded` for a centroid whose position says too little for an upper bound; otherwise 0.
  Lookup out_of_range;
  Lookup own_drift;  ///< What the upper bound of one of its rows grows by.

  std::vector<Bound> group_drift;
};

}  // namespace coexec
