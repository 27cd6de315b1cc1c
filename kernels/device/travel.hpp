// The bounds that a GPU keeps: one number for each row.
//
// When a row is searched, its centroid is found to be nearer than any other by some margin. A move
// of the centroids takes at most its own step and the longest other step off that. `travel` is the
// running total of those for each centroid, and a row's key is its margin plus that total as it
// stood. So the row cannot have moved while its key is above the total, and skipping it writes
// nothing. A side that moves a row without a margin sets its key to zero.
#pragma once

#include <coexec/runtime.hpp>

#include <coexec/rows.hpp>

namespace coexec {

template <Real T>
class Travel {
 public:
  explicit Travel(std::size_t k) : totals_(k) {}

  std::span<const T> totals() const { return totals_; }
  /// Before each pass.
  void follow(const Runtime& runtime, Rows<T> centroids, bool cold);

 private:
  std::vector<T> totals_;
  std::vector<T> last_;
};

}  // namespace coexec
