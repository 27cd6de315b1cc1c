// The device bodies of the neighbour searches.
#pragma once

#include "kernels/scorers/gpu/shape.hpp"

namespace coexec {

/// The part of a broadcast that holds the base rows of this pass.
struct BaseView {
  std::uint32_t skip = 0;
  std::uint32_t count = 0;
  std::uint32_t number = 0;  ///< Of the first.
};

struct NeighbourArrays {
  ByName by_name{};
  Array queries;
  Array base;
  Array frame;
  Array results;  ///< Each query's list, matches or counts.
};

/// In the first three the items are the queries.
DeviceBody neighbours_by_query(const ProgramShape& shape, const NeighbourArrays& arrays,
                               const Scalar<BaseView>& view, std::size_t k,
                               std::size_t scratch_bytes);
DeviceBody matches_by_query(const ProgramShape& shape, const NeighbourArrays& arrays,
                            const Scalar<BaseView>& view, std::size_t width,
                            std::size_t scratch_bytes);
DeviceBody counts_by_query(ProgramShape shape, const NeighbourArrays& arrays,
                           const Scalar<BaseView>& view, const Array& levels,
                           std::size_t scratch_bytes);
/// The items are the base rows.
DeviceBody neighbours_by_base(ProgramShape shape, const NeighbourArrays& arrays,
                              std::size_t queries, std::size_t k, std::size_t scratch_bytes);

/// A body with no arrays, for a loop of no items. It builds the program of the last if `by_base`,
/// and otherwise that of the others.
DeviceBody neighbours_warm_up(const ProgramShape& shape, bool by_base);

}  // namespace coexec
