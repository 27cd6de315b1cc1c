#include "kernels/kmeans/groups.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

namespace coexec {
namespace {

/// In parts, so that it vectorises.
float dot(std::span<const float> a, std::span<const float> b) {
  std::array<float, 16> parts{};
  std::size_t j = 0;
  for (; j + parts.size() <= a.size(); j += parts.size()) {
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i] += a[j + i] * b[j + i];
  }
  const float rest = std::transform_reduce(a.data() + j, a.data() + a.size(), b.data() + j, 0.0F);
  return j == 0 ? rest : std::reduce(parts.begin(), parts.end(), rest);
}

}  // namespace

void halve(Rows<float> points, std::span<Label> members, std::size_t cut) {
  constexpr int refinements = 4;
  std::vector<float> axis(points.dims);
  std::vector<std::pair<float, Label>> along(members.size());
  for (int round = 0; round < refinements; ++round) {
    std::ranges::fill(axis, 0);
    for (std::size_t i = 0; i < members.size(); ++i) {
      const float share = i < cut ? -1.0F / static_cast<float>(cut)
                                  : 1.0F / static_cast<float>(members.size() - cut);
      const std::span point = points[members[i]];
      for (std::size_t j = 0; j < points.dims; ++j) axis[j] += share * point[j];
    }
    for (std::size_t i = 0; i < members.size(); ++i)
      along[i] = {dot(axis, points[members[i]]), members[i]};
    std::ranges::nth_element(along, along.begin() + static_cast<std::ptrdiff_t>(cut));
    std::ranges::transform(along, members.begin(), &std::pair<float, Label>::second);
  }
}

}  // namespace coexec
