#include "apps/kmeans/sampler.hpp"

#include <utility>

#include "kernels/common/float_mode.hpp"

namespace coexec::kmeans {
namespace {

/// Calls `take(i)`, which lowers `ahead`, for as many of `range` as leave that at zero or above.
/// Returns the first that would not, or the end.
template <class Take>
std::size_t advance(ExactSum& ahead, Range range, Take take) {
  // A sign takes far longer than a subtraction.
  for (const std::size_t stride : {64, 8, 1}) {
    while (range.size() >= stride) {
      const ExactSum before = ahead;
      for (std::size_t i = range.begin; i < range.begin + stride; ++i) take(i);
      if (ahead.sign() < 0) {
        ahead = before;
        range.end = range.begin + stride;
        break;
      }
      range.begin += stride;
    }
  }
  return range.begin;
}

}  // namespace

template <Real T>
Sampler<T>::Sampler(const Dataset<T>& data, T value)
    : data_(data),
      values_(data.runtime().template allocate<T>(data.rows().count)),
      sums_((data.rows().count + block - 1) / block) {
  data.runtime().for_each(values_.size(), 64 * block, in_standard_mode([&](Range rows) {
                            std::fill_n(&values_[rows.begin], rows.size(), value);
                            for (std::size_t row = rows.begin; value != 0 && row < rows.end;
                                 ++row) {
                              sums_[row / block].add_product(data.weight(row), value);
                            }
                          }));
}

template <Real T>
std::vector<std::size_t> Sampler<T>::pick(Random random, std::size_t count) const {
  ExactSum own;
  for (const ExactSum& sum : sums_) own += sum;
  ExactSum total;
  ExactSum ahead;  // The target, less the rows before `row`.
  for (std::size_t rank = 0; const ExactSum& sum : data_.ranks().each(own)) {
    total += sum;
    if (rank++ < data_.ranks().rank()) ahead -= sum;
  }
  if (total.sign() == 0) return Sampler(data_, 1).pick(random, count);

  // In order of size, so that one walk over the blocks serves all the draws.
  std::vector<std::pair<std::uint64_t, std::size_t>> draws(count);
  for (std::size_t i = 0; i < count; ++i) draws[i] = {random(i), i};
  std::ranges::sort(draws);

  std::vector<std::size_t> picks(count);
  ExactSum beyond = ahead;  // The same, less all of this rank's.
  beyond -= own;
  std::uint64_t reached = 0;
  std::size_t row = 0;
  for (const auto& [draw, index] : draws) {
    for (ExactSum* target : {&ahead, &beyond}) target->add_multiple(total, draw - reached, -64);
    reached = draw;
    if (ahead.sign() < 0 || beyond.sign() >= 0) continue;
    const auto less_rows = [&](std::size_t at) {
      ahead.add_product(data_.weight(at), -values_[at]);
    };
    // Finish the block that the last draw was in, pass whole ones, and go into the next.
    const auto block_end = [&] { return std::min(values_.size(), (row / block + 1) * block); };
    if (row % block != 0) row = advance(ahead, {row, block_end()}, less_rows);
    if (row % block == 0) {
      row = block * advance(ahead, {row / block, sums_.size()},
                            [&](std::size_t at) { ahead -= sums_[at]; });
      row = advance(ahead, {row, block_end()}, less_rows);
    }
    tend(data_.runtime());
    picks[index] = data_.place().own.begin + row;
  }
  data_.ranks().add_up(picks);
  return picks;
}

template <Real T>
std::size_t pick_by_weight(const Dataset<T>& data, Random random) {
  if (!data.weighted()) return random.below(0, data.place().all);
  return Sampler<T>(data, 1).pick(random, 1)[0];
}

template class Sampler<float>;
template class Sampler<double>;
template std::size_t pick_by_weight(const Dataset<float>&, Random);
template std::size_t pick_by_weight(const Dataset<double>&, Random);

}  // namespace coexec::kmeans
