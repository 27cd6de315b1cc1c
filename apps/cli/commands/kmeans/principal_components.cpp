// Restarted Lanczos iteration, with deflation. Power iteration would need thousands of passes where
// two variances are close, as they are in standardised data.
#include "apps/cli/commands/kmeans/principal_components.hpp"

#include <numeric>

#include "apps/common/points.hpp"

namespace coexec::kmeans {
namespace {

using Vector = std::vector<double>;

double dot(std::span<const double> a, std::span<const double> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

void add_multiple(std::span<double> sum, double factor, std::span<const double> values) {
  for (std::size_t j = 0; j < sum.size(); ++j) sum[j] += factor * values[j];
}

/// XᵀX v.
Vector scatter_times(Rows<double> centred, const Vector& v) {
  Vector product(centred.dims);
  for (std::size_t row = 0; row < centred.count; ++row)
    add_multiple(product, dot(centred[row], v), centred[row]);
  return product;
}

/// Of a small symmetric matrix with no negative eigenvalue. Each squaring squares the ratios of the
/// others to the largest, until every row is a multiple of its eigenvector.
Vector leading_eigenvector(Vector matrix, std::size_t size) {
  constexpr int squarings = 40;
  Vector square(matrix.size());
  const Rows<double> rows = rows_of(matrix, size);
  for (int step = 0; step < squarings; ++step) {
    for (std::size_t at = 0; at < square.size(); ++at)
      square[at] = dot(rows[at / size], rows[at % size]);
    normalise<double>(square, matrix);
  }
  std::size_t longest = 0;
  for (std::size_t i = 0; i < size; ++i)
    longest = rows[i][i] > rows[longest][longest] ? i : longest;
  return {rows[longest].begin(), rows[longest].end()};
}

/// The best axis in the span of v, XᵀX v and so on, and whether it has settled.
std::pair<Vector, bool> lanczos(Rows<double> centred, Vector v) {
  constexpr std::size_t most_steps = 24;
  std::vector<Vector> basis;
  std::vector<Vector> images;
  for (bool independent = normalise<double>(v, v); independent && basis.size() < most_steps;) {
    basis.push_back(v);
    v = images.emplace_back(scatter_times(centred, v));
    const double before = dot(v, v);
    for (int twice = 0; twice < 2; ++twice) {
      for (const Vector& earlier : basis) add_multiple(v, -dot(v, earlier), earlier);
    }
    independent = dot(v, v) > 1e-24 * before && normalise<double>(v, v);
  }
  const std::size_t size = basis.size();
  Vector projected(size * size);
  for (std::size_t at = 0; at < projected.size(); ++at)
    projected[at] =
        dot(basis[std::min(at / size, at % size)], images[std::max(at / size, at % size)]);
  Vector weights = leading_eigenvector(projected, size);
  normalise<double>(weights, weights);
  Vector axis(centred.dims);
  Vector residual(centred.dims);
  for (std::size_t i = 0; i < size; ++i) {
    add_multiple(axis, weights[i], basis[i]);
    add_multiple(residual, weights[i], images[i]);
  }
  const double variance = dot(axis, residual);
  add_multiple(residual, -variance, axis);
  return {axis, dot(residual, residual) <= 1e-12 * variance * variance};
}

Vector main_axis(Rows<double> centred, Random random) {
  constexpr int most_restarts = 12;
  Vector axis(centred.dims);
  for (std::size_t j = 0; j < axis.size(); ++j)
    axis[j] = static_cast<double>(random(j)) * 0x1p-63 - 1;
  bool settled = false;
  for (int restart = 0; restart < most_restarts && !settled; ++restart)
    std::tie(axis, settled) = lanczos(centred, axis);
  if (std::ranges::max(axis, {}, [](double x) { return std::abs(x); }) < 0) {
    for (double& loading : axis) loading = -loading;
  }
  return axis;
}

}  // namespace

std::array<Component, 2> principal_components(Rows<double> rows) {
  const auto count = static_cast<double>(rows.count);
  Vector mean(rows.dims);
  for (std::size_t row = 0; row < rows.count; ++row) add_multiple(mean, 1 / count, rows[row]);
  Vector rest(rows.values().begin(), rows.values().end());
  const auto row_of = [&](std::size_t row) {
    return std::span(rest).subspan(row * rows.dims, rows.dims);
  };
  for (std::size_t row = 0; row < rows.count; ++row) add_multiple(row_of(row), -1, mean);
  // With a norm of 1 nothing overflows, and a component's sum of squares is its share.
  const double largest = std::ranges::max(rest);
  const double norm =
      normalise<double>(rest, rest) && largest > 0 ? largest / std::ranges::max(rest) : 0;

  std::array<Component, 2> components;
  for (std::uint64_t seed = 0; Component & component : components) {
    // The last start has nothing left along a second axis that is as long as the first.
    const Vector axis = main_axis(rows_of(rest, rows.dims), Random(seed++));
    for (std::size_t row = 0; row < rows.count; ++row) {
      const double along = dot(row_of(row), axis);
      add_multiple(row_of(row), -along, axis);
      component.scores.push_back(along * norm);
      component.share += along * along;
    }
  }
  return components;
}

}  // namespace coexec::kmeans
