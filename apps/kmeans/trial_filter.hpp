// Scores all the candidates of a step of k-means++ together on the 8-bit copy, and leaves to the
// definition only those that might be nearer to a row than its centroid.
#pragma once

#include <atomic>

#include "apps/common/back_off.hpp"
#include "apps/kmeans/dataset.hpp"

namespace coexec::kmeans {

template <Real T>
class TrialFilter {
 public:
  TrialFilter(Dataset<T>& data, std::size_t k, std::size_t trials, Kernel kernel);

  /// That of the loop that uses it, before the first step.
  std::size_t grain() const { return wanted_ ? ByteCopy<T>::block : 1; }
  /// Before each step that the CPU takes part in. It sits out while it decides too little.
  void prepare(std::span<const std::size_t> drawn, Rows<T> candidates, Rows<T> chosen);
  bool active() const { return whole_ && resting_.wait() == 0; }
  /// What a row costs it, as a part of the definition's time.
  double cost() const;

  /// Lists, in order, the pairs of an `open` row of the batch and a candidate that may be within
  /// the row's `nearest`. The batch starts a block, and rows count from there.
  void shortlist(Range batch, std::span<const std::uint32_t> open, const T* nearest,
                 BytePairs& pairs);

 private:
  void look_for_prefix(Rows<T> chosen);

  Dataset<T>& data_;
  std::size_t k_;
  std::size_t trials_;
  bool wanted_;
  std::shared_ptr<ByteCopy<T>> whole_;
  std::shared_ptr<ByteCopy<T>> prefix_;
  std::optional<BytePanel> whole_panel_;
  std::optional<BytePanel> prefix_panel_;
  std::size_t next_look_ = 32;
  BackOff resting_{64};
  std::atomic<std::size_t> rows_ = 0;  ///< In this step,
  std::atomic<std::size_t> left_ = 0;  ///< and the pairs that they left.
};

}  // namespace coexec::kmeans
