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
    options.add_inputs(command);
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
  template <class T>
  SharedArray<T> result_array(const Runtime& runtime, std::size_t size) const;
  /// `order` is empty unless the indices are wanted.
  template <class T>
  SharedArray<T> sorted_values(const Runtime& runtime, std::span<const T> input,
                               std::span<const std::int64_t> order) const;

  sort::Options sort_;
  std::string output_;
  std::string indices_;
};

/// The summary shows this many values at each end.
constexpr std::size_t shown = 8;

template <class T>
std::string ends_of(std::span<const T> values) {
  std::string text;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (i == shown && values.size() > 2 * shown) {
      text += " ...";
      i = values.size() - shown;
    }
    text += fmt::format(" {}", values[i]);
  }
  return text;
}

// With no limit, one that fits is not counted, or the sort would take it to have too little room.
template <class T>
SharedArray<T> SortCommand::result_array(const Runtime& runtime, std::size_t size) const {
  const bool fits = options.runtime.host_memory == 0 && size * sizeof(T) <= runtime.host_room();
  return fits ? SharedArray<T>(size) : runtime.allocate<T>(size);
}

template <class T>
SharedArray<T> SortCommand::sorted_values(const Runtime& runtime, std::span<const T> input,
                                          std::span<const std::int64_t> order) const {
  std::vector<std::int64_t> ends;
  // Unless they are an output, only the summary's few are needed.
  if (output_.empty() && order.size() > 2 * shown) {
    ends.assign(order.begin(), order.begin() + shown + 1);
    ends.insert(ends.end(), order.end() - shown, order.end());
    order = ends;
  }
  SharedArray<T> values = result_array<T>(runtime, order.empty() ? input.size() : order.size());
  // Picking them all from a file is slower than sorting them again.
  if (order.empty() || (ends.empty() && options.runtime.host_memory > 0 &&
                        beyond_room(runtime, input.size_bytes()))) {
    sort::values<T>(runtime, input, values, sort_);
  } else {
    gather_paged<T>(runtime, {input.data(), input.size(), 1}, order, values.data());
  }
  return values;
}

template <class T>
Outcome SortCommand::sort_series(Job& job, const table::Table& table,
                                 std::span<const T> input) const {
  table::check_format<T>(output_);
  if (!options.read.id.empty() && table.columns.size() > 1)
    throw Error(table.name + " is one row of values, which have no ids of their own");
  const MaybeIds ids = read_ids(job, table, options.read.id);
  const auto has_ids = [&](const std::string& path) {
    return ids && !path.empty() && table::is_table_format(path);
  };
  job.enter(Job::Phase::run);
  const bool ordered = !indices_.empty() || has_ids(output_);
  const auto order = result_array<std::int64_t>(job.runtime(), ordered ? input.size() : 0);
  if (ordered) sort::indices<T>(job.runtime(), input, order, sort_);
  const SharedArray<T> values = sorted_values(job.runtime(), input, order);

  job.enter(Job::Phase::write);
  to_file_rows(job.runtime(), table, order);
  const OutputColumn rows = OutputColumn::of("row", order.data());
  if (has_ids(output_)) {
    OutputColumn sorted = OutputColumn::of(
        table.columns[0].name.empty() ? "value" : table.columns[0].name, values.data());
    sorted.nan_is_null = false;
    table::write_table(job.outputs().open(output_), {sorted, ids->of(ids->name(), rows)},
                       order.size());
  } else if (!output_.empty()) {
    table::write_rows<T>(job.outputs().open(output_), {values.data(), values.size(), 1},
                         std::span(table.columns).first(table.columns.size() == 1 ? 1 : 0),
                         {"value", true});
  }
  if (has_ids(indices_)) {
    table::write_table(job.outputs().open(indices_), {rows, ids->of(ids->name(), rows)},
                       order.size());
  } else if (!indices_.empty()) {
    table::write_rows<std::int64_t>(job.outputs().open(indices_), {order.data(), order.size(), 1},
                                    {}, {"row", true});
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
  table::Outputs::check(std::array{output_, indices_, options.trace}, options.inputs());
  table::check_format<std::int64_t>(indices_);
  if (table::is_table_format(output_)) table::check_table_format(output_);
  const double size = loaded ? 0 : likely_values(options.inputs());
  expect_before_reading(job, options.read, size, sort::piece_core_seconds(size * sizeof(float)));
  const NeedOf need_of = [this](table::Shape shape) {
    Need need = sort_need();
    // These two methods copy a bucket.
    if (sort_.piece_sort == sort::PieceSort::merge || sort_.piece_sort == sort::PieceSort::bitonic)
      need.each += 16 * std::min(shape.rows * shape.dims,
                                 sort_.piece > 0 ? static_cast<double>(sort_.piece) : 0x1p19);
    return need;
  };
  const table::Series series = loaded ? table::series_of(*loaded)
                                      : table::read_series(job.runtime(), options.inputs(),
                                                           job.admitting(need_of, options.read));
  job.admit(need_of, series.table);
  return std::visit([&](auto input) { return sort_series(job, series.table, input); },
                    series.values);
}

}  // namespace

std::shared_ptr<JobCommand> sort_command() { return std::make_shared<SortCommand>(); }

}  // namespace coexec::cli
