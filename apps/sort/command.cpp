// `coexec sort`.
#include "apps/cli/commands.hpp"
#include "apps/cli/steps.hpp"
#include "apps/table/column_values.hpp"

namespace coexec::cli {
namespace {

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
Outcome sort_series(const Arguments& arguments, Job& job, const table::Table& table,
                    std::span<const T> input) {
  table::check_format<T>(arguments.output);
  job.enter(Job::Phase::run);
  const SharedArray<T> values(input.size());
  const SharedArray<std::int64_t> order(arguments.indices.empty() ? 0 : input.size());
  if (arguments.indices.empty()) {
    sort::values<T>(job.runtime(), input, values, arguments.sort);
  } else {
    sort::indices<T>(job.runtime(), input, order, arguments.sort);
    // Unless they are an output, only the summary's few are needed.
    job.runtime().for_each(order.size(), 65536, [&](Range some) {
      if (arguments.output.empty() && some.begin > 0 && some.end + 8 < order.size()) return;
      for (std::size_t i = some.begin; i < some.end; ++i) values[i] = input[order[i]];
    });
  }

  job.enter(Job::Phase::write);
  for (std::size_t i = 0; !table.kept.empty() && i < order.size(); ++i)
    order[i] = static_cast<std::int64_t>(table.kept[order[i]]);
  if (!arguments.output.empty()) {
    table::write_rows<T>(job.outputs().open(arguments.output), {values.data(), values.size(), 1},
                         std::span(table.columns).first(table.columns.size() == 1 ? 1 : 0), true);
  }
  if (!arguments.indices.empty()) {
    table::write_rows<std::int64_t>(job.outputs().open(arguments.indices),
                                    {order.data(), order.size(), 1}, {}, true);
  }
  Outcome outcome = job.finish(table, fmt::format("{}{}",
                                                  Real<T>               ? "float"
                                                  : std::is_signed_v<T> ? "int"
                                                                        : "uint",
                                                  8 * sizeof(T)));
  outcome.summary += "Sorted:" + ends_of<T>(values) + '\n';
  if (arguments.output.empty() && arguments.indices.empty())
    outcome.summary += "(--output and --indices write the result)\n";
  outcome.digest = [values] { return hash_of<T>(values); };
  return outcome;
}

}  // namespace

Outcome run_sort(const Arguments& arguments, Job& job, const Loaded& loaded) {
  table::Outputs::check(std::array{arguments.output, arguments.indices, arguments.trace},
                        std::array{arguments.input});
  table::check_format<std::int64_t>(arguments.indices);
  const table::Series series =
      loaded ? table::series_of(*loaded)
             : table::read_series(job.runtime(), arguments.input, arguments.read);
  return std::visit([&](auto input) { return sort_series(arguments, job, series.table, input); },
                    series.values);
}

}  // namespace coexec::cli
