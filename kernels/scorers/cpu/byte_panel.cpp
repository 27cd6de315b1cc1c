// The layouts that byte_scorer.hpp describes.
#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "kernels/scorers/cpu/byte_scorer.hpp"

namespace coexec {
namespace {

constexpr std::size_t granule_words = ByteFormat::granule / 4;

std::size_t whole_granules(std::size_t count) {
  return (count + ByteFormat::granule - 1) / ByteFormat::granule * ByteFormat::granule;
}

/// The sums of some words' low and high halves.
struct HalfSums {
  /// Where a sum of their products with biased bytes must start.
  std::int32_t start(const ByteScorer& scorer) const {
    const auto less = [&](std::int32_t sum) {
      return static_cast<std::uint32_t>(-scorer.bias * sum);
    };
    return static_cast<std::int32_t>(scorer.narrow ? (less(low) & 0xffff) | less(high) << 16
                                                   : less(low + high));
  }

  std::int32_t low = 0;
  std::int32_t high = 0;
};

}  // namespace

ByteFormat::ByteFormat(const ByteScorer& scorer, std::size_t dims)
    : scorer(&scorer), width(whole_granules(dims)), span(width) {
  // Longer strands leave fewer bits for each value, and shorter ones are widened more often.
  constexpr std::size_t longest_strand = 12 * 4;
  if (!scorer.narrow) return;
  while (strands < granule_words && width > strands * longest_strand) strands *= 2;
  const std::size_t parts = (width - 1) / (strands * longest_strand) + 1;
  span = whole_granules((width + parts - 1) / parts);
}

BytePanel::BytePanel(const ByteFormat& format, std::size_t count)
    : format(format),
      count(count),
      padded(whole_granules(count)),
      strip_lanes(2 * format.scorer->lanes),
      strip_words(format.width / 4 + format.spans() * format.strands),
      row_words(format.width / 4 + format.spans() * granule_words),
      strips(padded * strip_words),
      rows(count * row_words),
      terms(count),
      steps(padded),
      margins(padded),
      halves(padded, std::numeric_limits<float>::infinity()) {
  const std::size_t whole_strips = count / strip_lanes * strip_lanes;
  std::fill(strips.begin() + whole_strips * strip_words, strips.end(), 0);
}

void BytePanel::set(std::size_t slot, ByteRows row) {
  const ByteScorer& scorer = *format.scorer;
  const std::size_t lanes = strip_lanes;
  const std::size_t strands = format.strands;
  const std::uint32_t biases = scorer.bias * 0x01010101U;
  std::int32_t* whole = &rows[slot * row_words];
  std::int32_t* lane = &strips[slot / lanes * lanes * strip_words + slot % lanes];
  for (std::size_t first = 0; first < format.width; first += format.span) {
    const std::size_t length = std::min(format.span, format.width - first) / 4;
    std::int32_t* words = whole + granule_words;
    std::memcpy(words, row.bytes + first, 4 * length);
    std::array<std::int32_t, granule_words> low{};
    std::array<std::int32_t, granule_words> high{};
    for (std::size_t at = 0; at < length; at += granule_words) {
      for (std::size_t i = 0; i < granule_words; ++i) {
        const std::int32_t word = words[at + i] ^= static_cast<std::int32_t>(biases);
        low[i] += (word << 24 >> 24) + (word << 16 >> 24);
        high[i] += (word << 8 >> 24) + (word >> 24);
      }
    }
    for (std::size_t i = 0; i < granule_words; ++i)
      whole[i] = HalfSums{low[i], high[i]}.start(scorer);
    for (std::size_t strand = 0; strand < strands; ++strand) {
      HalfSums sums;
      for (std::size_t i = strand; i < granule_words; i += strands)
        sums = {sums.low + low[i], sums.high + high[i]};
      *lane = sums.start(scorer);
      lane += lanes;
      for (std::size_t at = strand; at < length; at += strands, lane += lanes) *lane = words[at];
    }
    whole = words + length;
  }
  terms[slot] = *row.terms;
  steps[slot] = row.terms->step;
  margins[slot] = row.terms->margin;
  halves[slot] = row.terms->half;
}

void BytePairs::make_room(std::size_t more) {
  // The kernel takes a few pairs at a time, and a caller may write a few before it counts them.
  constexpr std::size_t spare = 16;
  if (count + more + spare <= rows.size()) return;
  const std::size_t size = 2 * (count + more + spare);
  rows.resize(size);
  slots.resize(size);
  lower.resize(size);
  upper.resize(size);
}

}  // namespace coexec
