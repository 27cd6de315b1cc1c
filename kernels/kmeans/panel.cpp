#include "kernels/kmeans/panel.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

namespace coexec {
namespace {

std::size_t choose_group_size(std::size_t k, std::size_t dims, std::size_t most_groups) {
  // Smaller groups prune more, but each that survives costs a row some bookkeeping, which in a few
  // columns is more than its arithmetic.
  const std::size_t usual = std::clamp<std::size_t>(16 + 384 / dims, 32, 64);
  // The bounds and the packed rows together stay within the data's size and 100 bytes a row.
  most_groups = std::min(48 + dims, most_groups);
  const std::size_t groups = std::min(most_groups, (k + usual - 1) / usual);
  return (k + groups - 1) / groups;
}

}  // namespace

Panel::Panel(std::size_t k, std::size_t dims, std::size_t most_groups)
    : k(k),
      dims(dims),
      words((dims + 1) / 2),
      group_size(choose_group_size(k, dims, most_groups)),
      groups((k + group_size - 1) / group_size),
      index_mask(static_cast<std::int32_t>(std::bit_ceil(group_size) - 1)),
      negated(k * words),
      half_norms(k),
      labels(k),
      slot_of(k),
      group_of(k),
      positions(k * dims),
      drift(k),
      out_of_range(k),
      own_drift(k),
      group_drift(groups) {}

template <Real T>
void Panel::place(const Quantiser<T>& quantiser, Label label, std::span<const T> centroid) {
  std::vector<float> position(dims);
  out_of_range[label] = quantiser.place(centroid, position) ? unbounded : 0;
  float* kept = &positions[label * dims];
  const double moved = std::sqrt(
      std::transform_reduce(position.begin(), position.end(), kept, 0.0, std::plus(),
                            [](double now, double then) { return (now - then) * (now - then); }));
  // The sum errs by at most a rounding of a double for each of 32,768 columns, under 1e-11.
  drift[label] = static_cast<Bound>(std::min<double>(unbounded, std::ceil(moved * (1 + 1e-9))));
  own_drift[label] = drift[label] | out_of_range[label];
  std::ranges::copy(position, kept);
}

void Panel::regroup(std::span<const Label> order) {
  for (std::size_t slot = 0; slot < k; ++slot) {
    labels[slot] = order[slot];
    slot_of[labels[slot]] = static_cast<std::uint32_t>(slot);
    group_of[labels[slot]] = static_cast<std::uint16_t>(slot / group_size);
  }
}

void Panel::round(Label label) {
  // Adding and subtracting this rounds to the nearest integer, in a loop that vectorises.
  constexpr float rounder = 0x1.8p23F;
  std::vector<std::int16_t> rounded(2 * words);
  const float* position = &positions[label * dims];
  std::int32_t squares = 0;
  for (std::size_t j = 0; j < dims; ++j) {
    rounded[j] = static_cast<std::int16_t>(rounder - (position[j] + rounder));
    squares += rounded[j] * rounded[j];
  }
  std::memcpy(&negated[slot_of[label] * words], rounded.data(), words * sizeof(QuantisedWord));
  half_norms[slot_of[label]] = squares / 2;
}

void Panel::seal() {
  std::ranges::fill(group_drift, 0);
  any_out_of_range = false;
  for (std::size_t label = 0; label < k; ++label) {
    any_out_of_range |= out_of_range[label] != 0;
    Bound& most = group_drift[group_of[label]];
    most = std::max(most, drift[label]);
  }
}

template void Panel::place(const Quantiser<float>&, Label, std::span<const float>);
template void Panel::place(const Quantiser<double>&, Label, std::span<const double>);

}  // namespace coexec
