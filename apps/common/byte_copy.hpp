// The 8-bit copy of some rows. Each block is packed when the CPU first runs it, so rows that stay
// on a device cost nothing.
#pragma once

#include <coexec/runtime.hpp>

#include "kernels/common/stored_rows.hpp"
#include "kernels/scorers/cpu/byte_quantiser.hpp"

namespace coexec {

template <Real T>
class ByteCopy {
 public:
  static constexpr std::size_t block = 32;

  static std::size_t row_bytes(const ByteQuantiser<T>& quantiser) {
    return quantiser.format().width + sizeof(ByteTerms);
  }

  /// Unless `keep`, rows are packed again each time.
  ByteCopy(const Runtime& runtime, StoredRows<T> rows, ByteQuantiser<T> quantiser, bool keep)
      : rows_(rows), quantiser_(std::move(quantiser)), packed_(keep ? rows.count / block + 1 : 0) {
    if (!keep) return;
    const ByteFormat& format = quantiser_.format();
    buffer_ = {format, runtime.allocate<std::uint8_t>(rows.count * format.width),
               runtime.allocate<ByteTerms>(rows.count)};
  }

  const ByteQuantiser<T>& quantiser() const { return quantiser_; }
  bool kept() const { return !packed_.empty(); }

  /// Those of `rows`, which start a block that no other thread is packing.
  ByteRows get(Range rows, ByteBuffer& scratch) {
    if (!kept()) {
      scratch = {quantiser_.format(), rows.size()};
      pack(rows, scratch.rows());
      return scratch.rows();
    }
    for (std::size_t first = rows.begin, end = 0; first < rows.end; first = end + block) {
      for (end = first; end < rows.end && packed_[end / block] == 0; end += block)
        packed_[end / block] = 1;
      if (end > first) pack({first, std::min(rows_.count, end)}, buffer_.rows().from(first));
    }
    return buffer_.rows().from(rows.begin);
  }

 private:
  void pack(Range rows, ByteRows out) const {
    rows_.slice(rows).for_blocks(
        [&](Rows<T> some, std::size_t first) { quantiser_.pack(some, out.from(first)); });
  }

  StoredRows<T> rows_;
  ByteQuantiser<T> quantiser_;
  ByteBuffer buffer_;
  std::vector<std::uint8_t> packed_;
};

}  // namespace coexec
