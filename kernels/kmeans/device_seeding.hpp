// The device's half of a step of k-means++.
#pragma once

#include "kernels/exact/cluster_sums.hpp"
#include "kernels/kmeans/seed.cl.hpp"
#include "kernels/scorers/gpu/shape.hpp"

namespace coexec {

/// For a device that shares the rows. The shape's base rows are the candidates.
DeviceBody seed_body(const ProgramShape& shape, bool weighted,
                     const seed_cl::TryCandidates& kernel);
/// With no arrays, for a loop of no items. It builds the program of both bodies.
DeviceBody seed_warm_up(const ProgramShape& shape, bool weighted);

/// The words of the report in draw.cl.
struct SeedReport {
  static constexpr std::size_t done = 0;  ///< 0 if the device had no room.
  static constexpr std::size_t best = 1;
  static constexpr std::size_t no_total = 2;
  static constexpr std::size_t drawn = 3;
};

/// For one that has all the `rows` in every pass. It reads the kernel's `nearest` only in the
/// first, keeps that and the marks to itself, and goes on to the next step's `draws`.
DeviceBody resident_seed_body(const ProgramShape& shape, bool weighted, std::uint32_t rows,
                              const seed_cl::TryCandidates& kernel, const Array& draws,
                              const Array& report);

}  // namespace coexec
