#include "kernels/exact/cluster_sums.hpp"

#include <algorithm>
#include <cmath>

namespace coexec {
namespace {

/// Values are multiples of 2^unit and smaller than 2^top.
struct Exponents {
  int unit = 0;
  int top = 0;
};

template <Real T>
Exponents exponents(const Extent<T>& extent, std::size_t column) {
  const T largest = std::max(-extent.least[column], extent.greatest[column]);
  if (!(largest > 0)) return {};
  return {binary(extent.finest[column]).exponent, std::ilogb(largest) + 1};
}

/// The limbs of one sum.
struct Limbs {
  const Word* words;
  std::size_t step;
  std::size_t count;
  int unit;

  ExactSum exact(int bits) const {
    ExactSum sum;
    for (std::size_t limb = 0; limb < count; ++limb) {
      sum.add_scaled(words[limb * step], unit + bits * static_cast<int>(limb));
    }
    return sum;
  }

  /// In units. A digit is at most half of the next limb's unit, so no step loses more than a bit:
  /// the relative error is under 4 × count roundings.
  template <class Wide>
  Wide estimate(Wide radix) const {
    Wide value = 0;
    for (std::size_t limb = count; limb-- > 0;) {
      value = value * radix + static_cast<Wide>(words[limb * step]);
    }
    return value;
  }
};

void carry_limbs(Word* words, std::size_t step, std::size_t limbs, int bits) {
  for (std::size_t limb = 0; limb + 1 < limbs; ++limb) {
    for (std::size_t at = limb * step; at < (limb + 1) * step; ++at) {
      words[at + step] += split_carry(words[at], bits);
    }
  }
}

double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52);
}

}  // namespace

// A row adds less than 2^bits to a word. The total holds `rows` of them and a pass as many again.
template <Real T>
SumLayout::SumLayout(const Extent<T>& values, const Extent<T>* weights, std::size_t rows)
    : dims(values.least.size()), bits(std::min(50, 61 - static_cast<int>(std::bit_width(rows)))) {
  const auto limbs_for = [&](int width) {
    return static_cast<std::size_t>(std::max(1, (width + bits - 1) / bits));
  };
  const Exponents weight = weights != nullptr ? exponents(*weights, 0) : Exponents{};
  for (std::size_t column = 0; column < dims; ++column) {
    const Exponents value = exponents(values, column);
    units.push_back(value.unit + weight.unit);
    limbs = std::max(limbs, limbs_for(value.top + weight.top - units.back()));
  }
  if (weights != nullptr) weight_limbs = limbs_for(weight.top - weight.unit);

  constexpr int fraction_bits = std::numeric_limits<double>::digits - 1;
  const int highest = std::ranges::max(units) + bits * static_cast<int>(limbs - 1) + fraction_bits;
  if ((std::same_as<T, float> || weights == nullptr) &&
      highest < std::numeric_limits<double>::max_exponent - 1) {
    for (std::size_t limb = 0; limb < limbs; ++limb) {
      for (const int unit : units) {
        splitters.push_back(std::ldexp(1.5, unit + bits * static_cast<int>(limb) + fraction_bits));
      }
    }
  }
  units.push_back(weight.unit);
}

void carry(const SumLayout& layout, std::span<Word> cluster) {
  carry_limbs(cluster.data(), layout.dims, layout.limbs, layout.bits);
  carry_limbs(&cluster[layout.weight_at()], 1, layout.weight_limbs, layout.bits);
}

// Without weights, the number of rows lies where the weight would.
bool weightless(const SumLayout& layout, std::span<const Word> cluster) {
  const auto weight =
      cluster.subspan(layout.weight_at(), std::max<std::size_t>(1, layout.weight_limbs));
  return std::ranges::all_of(weight, [](Word word) { return word == 0; });
}

template <Real T>
void mean(const SumLayout& layout, std::span<const Word> cluster, std::span<T> centroid) {
  using Wide = std::conditional_t<std::same_as<T, float>, double, long double>;
  const Limbs weight{&cluster[layout.weight_at()], 1, std::max<std::size_t>(1, layout.weight_limbs),
                     layout.units.back()};
  const auto radix = static_cast<Wide>(Word{1} << layout.bits);
  const Wide reciprocal = 1 / weight.estimate(radix);
  // A rounding is half an epsilon. Each estimate makes 4 for a limb, and the reciprocal, the
  // product and the widening below make 3 more.
  const Wide relative_error = static_cast<Wide>(2 * (layout.limbs + weight.count) + 2) *
                              std::numeric_limits<Wide>::epsilon();

  const auto whole = static_cast<std::uint64_t>(*weight.words);
  const MeanDivisor divisor{
      static_cast<double>(weight.estimate(radix)), static_cast<double>(relative_error),
      weight.count == 1 && std::bit_width(whole) <= 28U + std::countr_zero(whole)};

  for (std::size_t column = 0; column < layout.dims; ++column) {
    if constexpr (std::same_as<T, float>) {
      column = quick_means(layout, cluster.data(), divisor, column, centroid.data());
      if (column == layout.dims) break;
    }
    const Limbs sum{&cluster[column], layout.dims, layout.limbs, layout.units[column]};
    // The difference of the units is that of one value of T.
    const int shift = sum.unit - weight.unit;
    const Wide estimate = sum.estimate(radix) * reciprocal * power_of_two(shift / 2) *
                          power_of_two(shift - shift / 2);
    // Where both ends of the estimate's error round alike, so does the exact quotient.
    centroid[column] = static_cast<T>(estimate * (1 - relative_error));
    if (centroid[column] != static_cast<T>(estimate * (1 + relative_error))) {
      centroid[column] = sum.exact(layout.bits).template over<T>(weight.exact(layout.bits));
    }
  }
}

template SumLayout::SumLayout(const Extent<float>&, const Extent<float>*, std::size_t);
template SumLayout::SumLayout(const Extent<double>&, const Extent<double>*, std::size_t);
template void mean(const SumLayout&, std::span<const Word>, std::span<float>);
template void mean(const SumLayout&, std::span<const Word>, std::span<double>);

}  // namespace coexec
