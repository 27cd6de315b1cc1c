// Subspace iteration, with Cholesky QR in float64.
#include "apps/common/axes.hpp"

#include <cmath>
#include <numeric>

#include "apps/common/points.hpp"
#include "kernels/common/float_mode.hpp"
#include "kernels/common/product.hpp"

namespace coexec {
namespace {

constexpr int subspace_iterations = 2;

template <class Out>
SharedArray<Out> transposed(const Runtime& runtime, Rows<float> matrix) {
  SharedArray<Out> out(matrix.values().size());
  runtime.for_each(matrix.dims, 16, [&](Range columns) {
    for (std::size_t i = 0; i < matrix.count; ++i) {
      for (std::size_t j = columns.begin; j < columns.end; ++j)
        out[j * matrix.count + i] = matrix[i][j];
    }
  });
  return out;
}

std::vector<float> product(const Runtime& runtime, Rows<float> a, Rows<float> b) {
  std::vector<float> out(a.count * b.dims);
  runtime.for_each(a.count, 48, in_standard_mode([&](Range some) {
                     multiply(a.slice(some), b, &out[some.begin * b.dims]);
                   }));
  return out;
}

/// The dot products of the columns.
std::vector<double> gram(const Runtime& runtime, Rows<float> matrix) {
  const std::size_t size = matrix.dims;
  const SharedArray<double> wide = transposed<double>(runtime, matrix);
  const Rows<double> columns{wide.data(), size, matrix.count};
  std::vector<double> products(size * size);
  runtime.for_each(size, 2, in_standard_mode([&](Range some) {
                     for (std::size_t i = some.begin; i < some.end; ++i) {
                       for (std::size_t j = 0; j <= i; ++j) {
                         products[i * size + j] = products[j * size + i] = std::transform_reduce(
                             columns[i].begin(), columns[i].end(), columns[j].begin(), 0.0);
                       }
                     }
                   }));
  return products;
}

/// Solves for `values` with the first rows of a lower triangular matrix.
void substitute(Rows<double> factor, std::span<double> values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double known = std::transform_reduce(values.data(), &values[i], factor[i].begin(), 0.0);
    values[i] = (values[i] - known) / factor[i][i];
  }
}

/// A column that depends on those before it shrinks instead.
void orthonormalise(const Runtime& runtime, std::vector<float>& matrix, std::size_t size) {
  std::vector<double> factor = gram(runtime, rows_of(matrix, size));
  for (std::size_t i = 0; i < size; ++i) {
    const std::span row(&factor[i * size], i);
    substitute(rows_of(factor, size), row);
    double& diagonal = factor[i * size + i];
    const double rest = diagonal - std::transform_reduce(row.begin(), row.end(), row.begin(), 0.0);
    diagonal = std::sqrt(std::max(rest, 0.0) + 1e-10 * diagonal + 1e-100);
  }
  runtime.for_each(matrix.size() / size, 8, in_standard_mode([&](Range some) {
                     for (std::size_t i = some.begin; i < some.end; ++i) {
                       std::vector<double> row(&matrix[i * size], &matrix[i * size] + size);
                       substitute(rows_of(factor, size), row);
                       std::ranges::copy(row, &matrix[i * size]);
                     }
                   }));
}

/// The squared norm is the Gram matrix's, which is at most its largest row sum. Rounding the scaled
/// values adds at most √size float32 roundoffs to the norm.
void contract(const Runtime& runtime, std::vector<float>& matrix, std::size_t size) {
  const std::vector<double> products = gram(runtime, rows_of(matrix, size));
  double norm = 1;
  for (std::size_t i = 0; i < size; ++i) {
    double sum = 0;
    for (const double value : rows_of(products, size)[i]) sum += std::abs(value);
    if (!(sum <= 2)) return (void)std::ranges::fill(matrix, 0);
    norm = std::max(norm, std::sqrt(sum));
  }
  const double scale = (1 - 1e-5) / norm;
  for (float& value : matrix) value = static_cast<float>(value * scale);
}

}  // namespace

std::vector<float> principal_axes(const Runtime& runtime, Rows<float> centred, std::size_t count) {
  const SharedArray<float> columns = transposed<float>(runtime, centred);
  // Rows already lean towards the axes, and mixing a few keeps copies of a row from repeating one.
  std::vector<float> axes(centred.dims * count);
  runtime.for_each(centred.dims, 16, [&](Range some) {
    for (std::size_t j = some.begin; j < some.end; ++j) {
      for (std::size_t i = 0; i < std::min(centred.count, 4 * count); ++i)
        axes[j * count + i % count] += columns[j * centred.count + i];
    }
  });
  for (int iteration = 0; iteration < subspace_iterations; ++iteration) {
    const std::vector<float> along = product(runtime, centred, rows_of(axes, count));
    axes = product(runtime, {columns.data(), centred.dims, centred.count}, rows_of(along, count));
    orthonormalise(runtime, axes, count);
  }
  contract(runtime, axes, count);
  return axes;
}

double axes_cost(std::size_t rows, std::size_t dims, std::size_t count) {
  constexpr double scalar_cost = 40;
  return subspace_iterations * static_cast<double>(dims * count) *
         (2 * float_product_cost * static_cast<double>(rows) +
          scalar_cost * static_cast<double>(count));
}

}  // namespace coexec
