// What a scorer is given.
#pragma once

#include "kernels/scorers/gpu/shape.hpp"

namespace coexec {

/// `rows` are scored against `count` of the `base` rows, from number `skip` on.
struct Operands {
  ByName by_name{};
  BufferParameter rows;
  BufferParameter base;
  BufferParameter frame;  ///< From make_frame().
  std::uint32_t skip = 0;
  std::uint32_t count = 0;
  std::size_t slices = 1;  ///< Of the base rows, that groups may take apart.
  /// If the loop's items are `rows`, and never change, how many there are: a narrow copy can stay.
  std::size_t lasting_rows = 0;
  std::size_t scratch_bytes = 0;  ///< What a batch of rows may take where memory is short.
  bool scored = true;  ///< False if the kernels only read the rows, which then need no narrowing.

  auto in_order() const { return std::tie(rows, base, frame); }
};

/// Kernels that start with SCORER_PARAMETERS, to run in turn on batches of at most so many rows.
/// For each row, they may use `list_bytes` of scratch.
using Calls = std::function<std::vector<KernelCall>(ScorerKind, std::size_t rows)>;
constexpr std::size_t list_bytes = 20;

inline Calls only(KernelCall call) {
  return [call = std::move(call)](ScorerKind, std::size_t) { return std::vector{call}; };
}

}  // namespace coexec
