#include "kernels/scorers/gpu/narrow_copy.hpp"

#include <limits>

#include "kernels/scorers/gpu/scorer.cl.hpp"

namespace coexec {

NarrowCopy::NarrowCopy(const Tiles& tiles, Tuning tuning, const DeviceInfo& device,
                       std::size_t first_scratch)
    : tiles_(tiles),
      packing_(std::move(tuning)),
      largest_buffer_(device.largest_buffer),
      first_scratch_(first_scratch) {
  constexpr std::size_t packers = 32;  // As in pack.cl.
  packing_.group_size = packers;
  packing_.most_groups *= 8;
}

const char* NarrowCopy::name() const {
  return tiles_.bytes == 0 ? "tensor cores"
         : tiles_.ptx != 0 ? "8-bit tensor cores"
                           : "8-bit dot products";
}

void NarrowCopy::pack_base(const KernelLauncher& launcher, const Operands& in, std::size_t padded,
                           _cl_mem* panel, _cl_mem* terms) const {
  launcher.run(scorer_cl::Pack{.points = in.base,
                               .skip = in.skip,
                               .count = in.count,
                               .frame = in.frame,
                               .panel = 1,
                               .at = 0U,
                               .words = panel,
                               .terms = terms},
               packing_, padded * (tiles_.bytes != 0 ? packing_.group_size : 1));
}

void NarrowCopy::pack_rows(const KernelLauncher& launcher, const Operands& in, Range rows,
                           std::uint32_t at) const {
  launcher.run(scorer_cl::Pack{.points = in.rows,
                               .skip = static_cast<std::uint32_t>(rows.begin),
                               .count = static_cast<std::uint32_t>(rows.size()),
                               .frame = in.frame,
                               .panel = 0,
                               .at = static_cast<std::uint32_t>(at + rows.begin),
                               .words = buffers_.words,
                               .terms = buffers_.terms},
               packing_, rows.size() * (tiles_.bytes != 0 ? packing_.group_size : 1));
}

/// At the first launch with rows, when the loop's other needs are known.
void NarrowCopy::settle_in(const KernelLauncher& launcher, const Operands& in) {
  constexpr std::size_t ample_bytes = std::size_t{128} << 20;
  const std::size_t room = launcher->room();
  const std::size_t bytes = in.lasting_rows * (row_bytes() + term_bytes);
  settled_ = true;
  packed_ = {};
  stays_ = bytes <= room && in.lasting_rows * row_bytes() <= largest_buffer_ &&
           in.lasting_rows <= std::numeric_limits<std::uint32_t>::max();
  spare_bytes_ = std::min((room - (stays_ ? bytes : 0)) / 4, ample_bytes);
  launcher->inform(stays_ ? "keeps a narrow copy of " + std::to_string(bytes) + " bytes"
                          : "has no room for a narrow copy, and narrows rows as it goes");
}

std::size_t NarrowCopy::reserve(const KernelLauncher& launcher, const Operands& in,
                                std::size_t count) {
  constexpr std::size_t fewest_rows = 256;
  if (!settled_ && count > 0 && in.lasting_rows > 0) settle_in(launcher, in);
  const std::size_t each = list_bytes + (stays_ ? 0 : row_bytes() + term_bytes);
  // The first call, on no rows, has set aside room for this many.
  const std::size_t reserved = in.scratch_bytes / (list_bytes + row_bytes() + term_bytes);
  const std::size_t most = std::max({fewest_rows, reserved, spare_bytes_ / each});
  const std::size_t batch = std::clamp<std::size_t>(std::max(count, in.lasting_rows), 1, most);
  const std::size_t held = stays_ ? in.lasting_rows : batch;
  buffers_ = {launcher->scratch(first_scratch_, held * row_bytes()),
              launcher->scratch(first_scratch_ + 1, held * term_bytes)};
  return batch;
}

NarrowRows NarrowCopy::rows(const KernelLauncher& launcher, const Operands& in, Range batch) {
  const std::size_t first = launcher->items.begin;
  const auto at = static_cast<std::uint32_t>(stays_ ? first : -batch.begin);
  const Range wanted{first + batch.begin, first + batch.end};
  if (!stays_ || wanted.begin > packed_.end || wanted.end < packed_.begin)
    packed_ = {wanted.begin, wanted.begin};
  for (const Range gap : {Range{wanted.begin, packed_.begin}, Range{packed_.end, wanted.end}}) {
    if (!gap.empty()) pack_rows(launcher, in, {gap.begin - first, gap.end - first}, at);
  }
  packed_ = {std::min(packed_.begin, wanted.begin), std::max(packed_.end, wanted.end)};
  return {buffers_.words, buffers_.terms, at};
}

}  // namespace coexec
