// `coexec sort`.
#include <coexec/sort.hpp>

#include "apps/cli/commands/commands.hpp"
#include "apps/cli/common/steps.hpp"
#include "apps/sort/work.hpp"
#include "apps/table/column_values.hpp"

namespace coexec::cli {
namespace {

class SortCommand final : public JobCommand {
  CLI::App* describe(CLI::App& app) override {
    using enum sort::PieceSort;
    CLI::App& command = *app.add_subcommand("sort", "Sort a column of integers or floats");
    command.add_option("FILE", options.input, "Text or binary; - for standard input")->required();
    const Flags flags(command, "Sorting");
    flags.toggle("--descending", "Largest first. NaNs are still last",
                 [this] { sort_.descending = true; });
    flags.count("--piece-size", "Values that one side sorts at a time", sort_.piece);
    flags.choice("--piece-sort", "METHOD", "On the CPU: quick (default), merge, heap or bitonic",
                 sort_.piece_sort,
                 {{"quick", quick}, {"merge", merge}, {"heap", heap}, {"bitonic", bitonic}});
    const Flags outputs(command, "Outputs (the format follows the extension)");
    outputs.text("--output", "OUT", "The values, in order", output_);
    outputs.text("--indices", "OUT", "Their rows, from 0; equal values keep their order", indices_);
    add_job_flags(command, outputs);
    return command.footer(R"(Examples:
  coexec sort values.npy --output sorted.npy
  coexec sort sales.csv --columns price --descending --indices order.txt)");
  }
  Outcome run_job(Job& job, const Loaded& loaded) const override;
  template <class T>
  Outcome sort_series(Job& job, const table::Table& table, std::span<const T> input) const;

  sort::Options sort_;
  std::string output_;
  std::string indices_;
};

template <class T>
std::string ends_of(std::span<const T> values) {
  constexpr std::size_t each = 8;
  std::string text;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (i == each && values.size() > 2 * each) {
      text += " ...";
      i = values.size() - each;
    }
    text += fmt::format(" {}", values[i]);
  }
  return text;
}

template <class T>
Outcome SortCommand::sort_series(Job& job, const table::Table& table,
                                 std::span<const T> input) const {
  table::check_format<T>(output_);
  job.enter(Job::Phase::run);
  const SharedArray<T> values(input.size());
  const SharedArray<std::int64_t> order(indices_.empty() ? 0 : input.size());
  if (indices_.empty()) {
    sort::values<T>(job.runtime(), input, values, sort_);
  } else {
    sort::indices<T>(job.runtime(), input, order, sort_);
    // Unless they are an output, only the summary's few are needed.
    job.runtime().for_each(order.size(), 65536, [&](Range some) {
      if (output_.empty() && some.begin > 0 && some.end + 8 < order.size()) return;
      for (std::size_t i = some.begin; i < some.end; ++i) values[i] = input[order[i]];
    });
  }

  job.enter(Job::Phase::write);
  for (std::size_t i = 0; !table.kept.empty() && i < order.size(); ++i)
    order[i] = static_cast<std::int64_t>(table.kept[order[i]]);
  if (!output_.empty()) {
    table::write_rows<T>(job.outputs().open(output_), {values.data(), values.size(), 1},
                         std::span(table.columns).first(table.columns.size() == 1 ? 1 : 0), true);
  }
  if (!indices_.empty()) {
    table::write_rows<std::int64_t>(job.outputs().open(indices_), {order.data(), order.size(), 1},
                                    {}, true);
  }
  Outcome outcome = job.finish(table, fmt::format("{}{}",
                                                  Real<T>               ? "float"
                                                  : std::is_signed_v<T> ? "int"
                                                                        : "uint",
                                                  8 * sizeof(T)));
  outcome.summary += "Sorted:" + ends_of<T>(values) + '\n';
  if (output_.empty() && indices_.empty())
    outcome.summary += "(--output and --indices write the result)\n";
  outcome.digest = [values] { return hash_of<T>(values); };
  return outcome;
}

Outcome SortCommand::run_job(Job& job, const Loaded& loaded) const {
  table::Outputs::check(std::array{output_, indices_, options.trace}, std::array{options.input});
  table::check_format<std::int64_t>(indices_);
  const double size = loaded ? 0 : likely_values(options.input);
  expect_before_reading(job, options.read, size, sort::piece_core_seconds(size * sizeof(float)));
  const table::Series series = loaded
                                   ? table::series_of(*loaded)
                                   : table::read_series(job.runtime(), options.input, options.read);
  return std::visit([&](auto input) { return sort_series(job, series.table, input); },
                    series.values);
}

}  // namespace

std::shared_ptr<JobCommand> sort_command() { return std::make_shared<SortCommand>(); }

}  // namespace coexec::cli
