#include "apps/cli/commands/kmeans/start.hpp"

#include "apps/cli/common/steps.hpp"
#include "apps/table/read.hpp"

namespace coexec::kmeans {
namespace {

using table::Table;

bool is_model(std::string_view text) {
  return text.substr(0, 64).find('{') != std::string_view::npos &&
         text.find("\"coexec-kmeans\"") != std::string_view::npos;
}

/// Of each of the fit's columns among the saved model's: by name if both have names, else in order.
table::Picks match_columns(const std::string& name, const Model& saved, const Model& fit) {
  const auto by_name = [](const Model& model) {
    const std::vector<table::Column>& columns = model.source.columns;
    return std::ranges::none_of(columns, &std::string::empty, &table::Column::name) &&
           table::leading_vector(columns).second < columns.size();
  };
  if (by_name(saved) && by_name(fit)) {
    std::vector<std::string> names;
    for (const table::Column& column : saved.source.columns) names.push_back(column.name);
    return table::requested_columns(name, names, {.expected = fit.source}).picks;
  }
  if (saved.dims() == fit.dims()) return table::all_columns(fit.dims());
  throw Error(
      fmt::format("{} has {} columns, but the data has {}", name, saved.dims(), fit.dims()));
}

template <Real T>
Table start_from(const Runtime& runtime, const std::string& name, const Model& saved,
                 const Model& fit) {
  const table::Picks picks = match_columns(name, saved, fit);
  const auto scaling_of = [](const Model& model, std::size_t j) {
    return model.scaling ? std::pair(model.scaling->means[j], model.scaling->scales[j])
                         : std::pair(0.0, 1.0);
  };
  const std::shared_ptr<T> values = table::allocate_values<T>(runtime, saved.k(), fit.dims());
  for (std::size_t at = 0; at < saved.k() * fit.dims(); ++at) {
    const std::size_t j = at % fit.dims();
    const double value = saved.centroids[at / fit.dims() * saved.dims() + picks[j]];
    const std::pair from = scaling_of(saved, picks[j]);
    const std::pair to = scaling_of(fit, j);
    values.get()[at] = static_cast<T>(
        from == to ? value : (value * from.second + from.first - to.first) / to.second);
  }
  return {.name = name,
          .rows = saved.k(),
          .columns = fit.source.columns,
          .precision = fit.precision,
          .values = values};
}

void note_differences(const Runtime& runtime, const std::string& name, const Model& saved,
                      const Model& fit) {
  const auto note = [&](bool there, bool here, const char* flag) {
    if (there == here) return;
    runtime.log(
        Severity::warning,
        fmt::format("{} was fitted {} {}, and this fit is {}. Only its centroids are taken.", name,
                    there ? "with" : "without", flag, here ? "with it" : "not"));
  };
  note(saved.scaling.has_value(), fit.scaling.has_value(), "--standardize");
  note(saved.metric == Metric::cosine, fit.metric == Metric::cosine, "--metric cosine");
}

}  // namespace

Table read_start(const Runtime& runtime, const std::string& path, const Model& fit) {
  const table::Source source = table::open_source(path, &runtime);
  if (is_model(source.bytes)) {
    const Model saved = parse_model(source.name, source.bytes);
    note_differences(runtime, source.name, saved, fit);
    return (fit.precision == table::Precision::f32
                ? start_from<float>
                : start_from<double>)(runtime, source.name, saved, fit);
  }
  Table start = table::read(runtime, source, cli::matching(fit.source, fit.precision, {}));
  cli::require_columns(start, fit.dims(), "the data");
  table::require_finite(start, {0, start.rows});
  if (fit.scaling) fit.scaling->apply(runtime, start);
  return start;
}

}  // namespace coexec::kmeans
