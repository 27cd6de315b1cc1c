// The 8-bit copy of wide rows: centred, rotated, and rounded with a step for each row.
//
// The rotation spreads a row evenly over its columns, so that all of them use their bits. What the
// rounding then moved a row is measured, not assumed, and becomes its margin.
//
// With axes, the copy is only a prefix: a row's projection on them. What they leave out joins the
// margin, so its lower bounds still hold. Its upper bounds are too loose to use.
#pragma once

#include "kernels/scorers/cpu/bulk.hpp"
#include "kernels/scorers/cpu/byte_rounding.hpp"

namespace coexec {

template <Real T>
class ByteQuantiser {
 public:
  /// None if the rows are all alike, or too wide or too tiny for the filter to decide anything.
  static std::optional<ByteQuantiser> fit(const Bulk<T>& bulk, const ByteScorer& scorer);
  /// One for prefixes. `axes` has a row for each column of centre()'s, a whole number of granules
  /// wide, and a spectral norm of at most 1.
  ByteQuantiser project(Rows<float> axes) const;

  const ByteFormat& format() const { return format_; }
  /// Centres and scales the rows, and pads each with zeros to a whole number of granules.
  void centre(Rows<T> rows, float* out) const;
  void pack(Rows<T> rows, ByteRows out) const;

  /// The score of a squared distance.
  float score(double squared) const { return static_cast<float>(squared * scale_ * scale_ / 2); }
  /// The score of the bulk's diameter.
  float widest_score() const { return widest_score_; }
  /// The scores of a defined distance and of the true one differ by less than this part of either
  /// and this amount, with room for a few more roundings.
  float relative_error() const { return relative_error_; }
  float absolute_error() const { return absolute_error_; }

 private:
  explicit ByteQuantiser(const ByteFormat& format) : format_(format), rotation_(format.width) {}

  ByteFormat format_;
  Rotation rotation_;
  std::vector<T> centre_;
  std::size_t centred_width_ = 0;
  T scale_ = 0;
  float widest_score_ = 0;
  float relative_error_ = 0;
  float absolute_error_ = 0;
  std::vector<float> axes_;
};

/// Room for a copy of some rows.
class ByteBuffer {
 public:
  ByteBuffer() = default;
  ByteBuffer(const ByteFormat& format, std::size_t count)
      : ByteBuffer(format, SharedArray<std::uint8_t>(count * format.width),
                   SharedArray<ByteTerms>(count)) {}
  ByteBuffer(const ByteFormat& format, SharedArray<std::uint8_t> bytes,
             SharedArray<ByteTerms> terms)
      : bytes_(std::move(bytes)), terms_(std::move(terms)), width_(format.width) {}
  /// Filled.
  template <Real T>
  ByteBuffer(const ByteQuantiser<T>& quantiser, Rows<T> values)
      : ByteBuffer(quantiser.format(), values.count) {
    quantiser.pack(values, rows());
  }

  ByteRows rows() const { return {bytes_.data(), terms_.data(), width_}; }

 private:
  SharedArray<std::uint8_t> bytes_;
  SharedArray<ByteTerms> terms_;
  std::size_t width_ = 0;
};

/// Quantises `rows` into the slots from `first`.
template <Real T>
void fill(BytePanel& panel, std::size_t first, const ByteQuantiser<T>& quantiser, Rows<T> rows) {
  const ByteBuffer buffer(quantiser, rows);
  for (std::size_t i = 0; i < rows.count; ++i) panel.set(first + i, buffer.rows().from(i));
}

}  // namespace coexec
