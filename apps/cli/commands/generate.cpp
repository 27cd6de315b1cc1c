// `coexec generate`.
#include "apps/cli/commands/generate.hpp"

#include <fmt/core.h>

#include "apps/cli/commands/commands.hpp"
#include "apps/table/write.hpp"
#include "kernels/common/random.hpp"

namespace coexec::cli {
namespace {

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
                                            : near_normal(centre(j)) + spread * near_normal(draw));
      }
    }
  });
  return values;
}

class GenerateCommand final : public Command {
  CLI::App* describe(CLI::App& app) override {
    using table::Precision;
    CLI::App& command = *app.add_subcommand("generate", "Write random rows that form blobs");
    const Flags flags(command, "Options");
    flags.count("--rows", "Rows", shape_.rows)->required();
    flags.count("--dims", "Columns", shape_.dims)->required();
    flags.count("--blobs", "Blobs (default 16); 0 gives uniform data", shape_.blobs,
                whole_number(0));
    flags.seed("The same seed gives the same file (default 0)", shape_.seed);
    flags.text("--output", "OUT", "The format follows the extension", output_)->required();
    flags.choice("--precision", "f32|f64", "The type of the values", precision_,
                 {{"auto", Precision::f32}, {"f32", Precision::f32}, {"f64", Precision::f64}});
    add_json_flag(flags);
    return command.footer(
        "Example:\n  coexec generate --rows 1000000 --dims 34 --output points.npy");
  }

  Outcome run(const World& /*world*/) override {
    const bool wide = precision_ == table::Precision::f64;
    (wide ? table::check_format<double> : table::check_format<float>)(output_);
    table::OutputFile file(output_);
    generate(shape_, precision_).visit([&](auto rows) { table::write_rows(file, rows); });
    file.commit();
    return {{{"rows", shape_.rows}, {"dims", shape_.dims}, {"precision", wide ? "f64" : "f32"}},
            fmt::format("Wrote {} rows x {} columns to {}\n", shape_.rows, shape_.dims, output_)};
  }

  Generated shape_;
  table::Precision precision_ = table::Precision::f32;
  std::string output_;
};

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

std::shared_ptr<Command> generate_command() { return std::make_shared<GenerateCommand>(); }

}  // namespace coexec::cli
