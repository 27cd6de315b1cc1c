// Random rows around random centres. Only integer and exactly rounded arithmetic is used, so a seed
// gives the same file on every machine.
#include <fmt/core.h>

#include "apps/cli/commands.hpp"
#include "apps/table/write.hpp"
#include "kernels/random.hpp"

namespace coexec::cli {
namespace {

/// The sum of four uniform draws, scaled to unit variance: near enough to a normal distribution.
double bell(std::uint64_t draw) {
  double sum = 0;
  for (int part = 0; part < 4; ++part, draw >>= 16) sum += static_cast<double>(draw & 0xffff);
  return (sum - 2 * 0xffff) * 0x1p-16 * std::sqrt(3.0);
}

template <Real T>
std::shared_ptr<const void> draw_values(const Generated& shape) {
  constexpr double spread = 0.5;
  const Runtime runtime({.device = "none"});
  const std::shared_ptr<T> values = table::allocate_values<T>(runtime, shape.rows, shape.dims);
  const Random centres = Random(shape.seed).step(0);
  const Random members = Random(shape.seed).step(1);
  const Random noise = Random(shape.seed).step(2);
  runtime.for_each(shape.rows, 65536 / shape.dims, [&](Range rows) {
    for (std::size_t row = rows.begin; row < rows.end; ++row) {
      const Random centre = centres.step(members.below(row, shape.blobs));
      for (std::size_t j = 0; j < shape.dims; ++j) {
        const std::uint64_t draw = noise(row * shape.dims + j);
        values.get()[row * shape.dims + j] =
            static_cast<T>(shape.blobs == 0 ? static_cast<double>(draw >> 40) * 0x1p-24
                                            : bell(centre(j)) + spread * bell(draw));
      }
    }
  });
  return values;
}

}  // namespace

table::Table generate(const Generated& shape, table::Precision precision) {
  if (shape.dims > table::most_columns) {
    throw Error(fmt::format("there can be at most {} columns", table::most_columns));
  }
  const bool wide = precision == table::Precision::f64;
  table::require_memory("the generated data", static_cast<double>(shape.rows) *
                                                  static_cast<double>(shape.dims) * (wide ? 8 : 4));
  table::Table table{.name = "the generated data",
                     .rows = shape.rows,
                     .precision = wide ? precision : table::Precision::f32,
                     .file_rows = shape.rows,
                     .file_columns = shape.dims};
  for (std::size_t j = 0; j < shape.dims; ++j) table.columns.push_back({"", j + 1});
  table.values = (wide ? draw_values<double> : draw_values<float>)(shape);
  return table;
}

Outcome run_generate(const Arguments& arguments) {
  const Generated& shape = arguments.generated;
  const bool wide = arguments.read.precision == table::Precision::f64;
  (wide ? table::check_format<double> : table::check_format<float>)(arguments.output);
  table::OutputFile file(arguments.output);
  generate(shape, arguments.read.precision).visit([&](auto rows) {
    table::write_rows(file, rows);
  });
  file.commit();
  return {
      {{"rows", shape.rows}, {"dims", shape.dims}, {"precision", wide ? "f64" : "f32"}},
      fmt::format("Wrote {} rows x {} columns to {}\n", shape.rows, shape.dims, arguments.output)};
}

}  // namespace coexec::cli
