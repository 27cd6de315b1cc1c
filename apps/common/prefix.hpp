// Measures on a sample what the 8-bit filter, and prefixes of it, would leave to do.
#pragma once

#include <coexec/runtime.hpp>

#include "kernels/scorers/cpu/byte_quantiser.hpp"

namespace coexec {

/// A small search that stands for a large one.
template <Real T>
class SampleSearch {
 public:
  /// Some of `rows`, each of which wants its `nearest` among `base`.
  SampleSearch(const Runtime& runtime, Rows<T> rows, Rows<T> base, std::size_t nearest = 1);

  /// The part of the pairs that are not wanted, but that the lower bound cannot rule out.
  double left_by(const ByteQuantiser<T>& quantiser) const;

 private:
  const Runtime& runtime_;
  std::size_t dims_;
  std::vector<T> probes_;
  std::vector<T> base_;
  std::vector<T> limits_;
  std::size_t wanted_ = 0;
};

/// A job that scores `pairs` in all, of one of `rows` and one of `base`.
template <Real T>
struct PrefixJob {
  Rows<T> rows;
  Rows<T> base;
  double pairs = 0;
  double projections = 0;  ///< How many rows of either kind it would project.
  std::size_t nearest = 1;
};

/// The prefix that would save the job most, if any saves much. The axes are those of its rows.
template <Real T>
std::optional<ByteQuantiser<T>> choose_prefix(const Runtime& runtime, const ByteQuantiser<T>& whole,
                                              const PrefixJob<T>& job);

}  // namespace coexec
