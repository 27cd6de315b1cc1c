// Bounds the distances between rows and base rows from their 8-bit copies.
//
// A score here is half a defined distance, in the quantiser's units. With the terms of a row x and
// of a base row c, and the dot product of their bytes,
//
//   lower = half_x + half_c - step_x step_c dot - margin_x margin_c
//   upper = lower + 2 margin_x margin_c + give_x + give_c
//
// byte_quantiser.cpp proves that the score lies between them.
#pragma once

#include <utility>
#include <vector>

#include <coexec/array.hpp>

#include <coexec/rows.hpp>

namespace coexec {

struct ByteTerms {
  float step;
  float margin;
  float half;
  float give;
};

struct ByteScorer;

/// How a row's bytes lie. A word is four of them.
///
/// Some processors add products quickly only in 16 bits. For those a row is cut into spans, and a
/// span's words are dealt in turn to a few strands. The low halves of a strand's words are one
/// segment, and the high halves another. No segment's squares sum to 2^15, so by Cauchy-Schwarz no
/// dot product of two segments reaches it, and a sum that wraps on the way still ends right. The
/// two bytes of a half add up to at most 128 in size, so that their products with biased bytes do
/// not saturate.
struct ByteFormat {
  static constexpr std::size_t granule = 32;

  ByteFormat(const ByteScorer& scorer, std::size_t dims);
  std::size_t spans() const { return (width + span - 1) / span; }

  const ByteScorer* scorer;
  std::size_t width;  ///< In bytes, as is the span: a whole number of granules.
  std::size_t span;
  std::size_t strands = 1;
};

struct ByteRows {
  ByteRows from(std::size_t row) const { return {bytes + row * width, terms + row, width}; }

  std::uint8_t* bytes = nullptr;
  ByteTerms* terms = nullptr;
  std::size_t width = 0;
};

/// Base rows as the kernels want them: each whole, and also transposed, in strips of two vectors'
/// lanes. Before the words of each span or strand comes what cancels the rows' bias.
struct BytePanel {
  BytePanel(const ByteFormat& format, std::size_t count);

  /// From any thread, for different slots. Until then, a slot's lower bounds are infinite.
  void set(std::size_t slot, ByteRows row);

  ByteFormat format;
  std::size_t count;
  std::size_t padded;  ///< To a multiple of 32.
  std::size_t strip_lanes;
  std::size_t strip_words;  ///< For each lane.
  std::size_t row_words;
  SharedArray<std::int32_t> strips;
  SharedArray<std::int32_t> rows;
  std::vector<ByteTerms> terms;
  std::vector<float> steps;
  std::vector<float> margins;
  std::vector<float> halves;
};

/// Rows and slots, with the bounds of each pair's score.
struct BytePairs {
  std::size_t size() const { return count; }
  void clear() { count = 0; }
  /// Before add(), for as many pairs.
  void make_room(std::size_t more);
  void add(std::size_t row, std::size_t slot) {
    rows[count] = static_cast<std::uint32_t>(row);
    slots[count++] = static_cast<Label>(slot);
  }
  template <class Keep>
  void keep_if(Keep keep) {
    const std::size_t before = std::exchange(count, 0);
    for (std::size_t i = 0; i < before; ++i) {
      const bool kept = keep(i);
      lower[count] = lower[i];
      upper[count] = upper[i];
      rows[count] = rows[i];
      slots[count] = slots[i];
      count += kept ? 1 : 0;
    }
  }

  std::size_t count = 0;
  std::vector<std::uint32_t> rows;
  std::vector<Label> slots;
  std::vector<float> lower;
  std::vector<float> upper;
};

/// One or the other.
struct ByteLimits {
  const float* of_rows = nullptr;
  const float* of_slots = nullptr;  ///< Padded, as the panel is.
};

struct ByteScorer {
  /// bound_all() wastes nothing on a multiple of this many rows.
  static constexpr std::size_t rows_together = 24;

  const char* name;
  bool narrow;  ///< Whether it adds in 16 bits.
  std::uint8_t bias;
  std::size_t lanes;
  /// Writes the lower bound of picked row i and each slot to `out[i × stride + slot]`. It may write
  /// infinity for the slots up to `padded`.
  void (*bound_all)(ByteRows rows, std::span<const std::uint32_t> picks, const BytePanel& panel,
                    float* out, std::size_t stride);
  /// Appends the pairs of a picked row and a slot whose lower bound is not above their limit. It
  /// leaves their bounds unset. They come in order.
  void (*list_within)(ByteRows rows, std::span<const std::uint32_t> picks, const BytePanel& panel,
                      ByteLimits limits, BytePairs& pairs);
  void (*bound_pairs)(ByteRows rows, const BytePanel& panel, BytePairs& pairs);
};

/// The time that a pair takes with its bookkeeping, in that of one product of bound_all(): there,
/// and in bound_pairs().
constexpr std::size_t all_cost(std::size_t width) { return width + 48; }
constexpr std::size_t pair_cost(std::size_t width) { return 2 * width + 800; }

/// Those that the best instruction set has, the fastest first. There may be none.
std::span<const ByteScorer> byte_scorers();

}  // namespace coexec
