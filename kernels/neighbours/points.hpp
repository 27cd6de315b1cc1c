// A base of rows, with the copy that its filter scans.
#pragma once

#include "kernels/neighbours/scan.hpp"
#include "kernels/scorers/cpu/byte_quantiser.hpp"

namespace coexec {

/// Words, or bytes with or without a prefix, or none.
template <Real T>
struct ScanFilter {
  explicit operator bool() const { return words || bytes; }
  /// Of its copy.
  std::size_t row_bytes() const;

  std::optional<Quantiser<T>> words;
  std::optional<ByteQuantiser<T>> bytes;
  std::optional<ByteQuantiser<T>> prefix;
};

template <Real T>
struct Points {
  Points slice(Range some) const;
  /// Null unless there are rows enough to repay projecting the queries.
  const ByteQuantiser<T>* useful_prefix() const {
    return filter->prefix && rows.count >= 16 * prefix.width ? &*filter->prefix : nullptr;
  }

  Rows<T> rows;
  std::size_t first = 0;                  ///< The number of the first row.
  const ScanFilter<T>* filter = nullptr;  ///< Null for the definition alone.
  QuantisedRows packed;
  ByteRows bytes;
  ByteRows prefix;
};

/// Owns a copy.
template <Real T>
class Packing {
 public:
  /// With an empty filter it holds nothing.
  Packing(const ScanFilter<T>& filter, Rows<T> rows);

  /// From any thread, for ranges that do not overlap.
  void pack(Range some) const;
  const Points<T>& points() const { return points_; }

 private:
  SharedArray<QuantisedWord> words_;
  SharedArray<std::int32_t> half_norms_;
  ByteBuffer bytes_;
  ByteBuffer prefix_;
  Points<T> points_;
};

}  // namespace coexec
