// `coexec kmeans` and `coexec predict`: file, table, job, outputs.
#include <fmt/core.h>

#include "apps/cli/commands.hpp"
#include "apps/cli/console.hpp"
#include "apps/cli/steps.hpp"
#include "apps/kmeans/command/findings.hpp"
#include "apps/table/write.hpp"

namespace coexec::cli {
namespace {

using kmeans::Findings;
using kmeans::Model;
using table::Table;

void check_outputs(const Arguments& arguments, const std::vector<std::string>& outputs,
                   const std::vector<std::string>& inputs) {
  table::Outputs::check(outputs, inputs);
  table::check_format<Label>(arguments.labels);
  table::check_text_format(arguments.annotate);
}

Table read_start(const Job& job, const Arguments& arguments, const Table& data,
                 const Model& model) {
  Table start =
      table::read(job.runtime(), arguments.init_file, matching(model.source, data.precision, {}));
  require_columns(start, data.columns.size(), "the data");
  table::require_finite(start);
  if (arguments.ks != std::vector{start.rows}) {
    throw Error(
        fmt::format("{} has {} centroids, so -k must be {}", start.name, start.rows, start.rows));
  }
  if (model.scaling) model.scaling->apply(job.runtime(), start);
  return start;
}

template <Real T>
std::vector<T> read_weights(const Job& job, const std::string& path, const Table& data) {
  if (path.empty()) return {};
  const Table file = table::read(job.runtime(), path, {.precision = data.precision});
  const std::span all = file.view<T>().values();
  if ((file.columns.size() != 1 && file.rows != 1) || all.size() != data.file_rows) {
    throw Error(fmt::format("{} has {} x {} values, but should have one weight for each of {} rows",
                            file.name, file.rows, file.columns.size(), data.file_rows));
  }
  std::vector<T> weights;
  for (std::size_t row = 0; row < data.rows; ++row) {
    const T weight = weights.emplace_back(all[data.file_row(row)]);
    if (weight >= 0 && std::isfinite(weight)) continue;
    throw Error(fmt::format("{}: the weight {} is negative or not finite",
                            file.locate(data.file_row(row) % file.rows, {}), weight));
  }
  return weights;
}

void write_labels(Job& job, const Arguments& arguments, const Table& table,
                  std::span<const Label> labels) {
  write_by_row(job, arguments.labels, table, labels, 1, no_label, true);
  if (arguments.annotate.empty()) return;
  std::vector<Label> with_gaps(table.file_rows, no_label);
  for (std::size_t row = 0; row < table.rows; ++row) with_gaps[table.file_row(row)] = labels[row];
  table::write_annotated(job.outputs().open(arguments.annotate), table, with_gaps);
}

/// Fits each k, and keeps the one with the best silhouette.
template <Real T>
void fit(Job& job, const Arguments& arguments, const Table& table, Findings& findings,
         std::optional<kmeans::Glimpse>& glimpse) {
  table::check_format<T>(arguments.centroids);
  const std::vector<T> weights = read_weights<T>(job, arguments.weights, table);
  const Table start =
      arguments.init_file.empty() ? Table() : read_start(job, arguments, table, findings.model);
  job.enter(Job::Phase::run);

  std::vector<kmeans::Progress> history;
  kmeans::Options options = arguments.kmeans;
  options.on_iteration = [&](const kmeans::Progress& progress) {
    history.push_back(progress);
    if (job.quiet()) return;
    show_progress(fmt::format("k = {}, start {}, iteration {}: movement {:.3g}, devices {:.0f}%",
                              arguments.ks[findings.candidates.size()], progress.start + 1,
                              progress.iteration, progress.movement,
                              job.passes().back().device_share));
  };
  std::optional<double> best;
  const auto take = [&](kmeans::Result<T> result) {
    std::optional<double> silhouette;
    if (arguments.ks.size() > 1) {
      if (!glimpse) glimpse.emplace(table, options);
      silhouette = glimpse->silhouette(job.runtime(), result);
      findings.candidates.push_back(
          {result.sizes.size(), result.iterations, result.inertia, silhouette});
    }
    if (findings.model.centroids.empty() || silhouette > best) {
      best = silhouette;
      findings.model.centroids.assign(result.centroids.begin(), result.centroids.end());
      findings.model.iterations = result.iterations;
      findings.model.inertia = result.inertia;
      findings.converged = result.converged;
      findings.history = history;
      findings.labelling = std::move(result);
    }
    history.clear();
  };
  kmeans::fit_each<T>(job.runtime(), {table.view<T>(), weights, start.view<T>()}, options,
                      arguments.ks, take);
}

void write_outputs(Job& job, const Arguments& arguments, const Table& table,
                   const Findings& findings) {
  write_labels(job, arguments, table, findings.labelling.labels);
  if (!arguments.model.empty())
    kmeans::write_model(job.outputs().open(arguments.model), findings.model);
  if (arguments.centroids.empty()) return;
  table.visit([&]<class T>(Rows<T> rows) {
    const std::vector<T> centroids = findings.model.plain_centroids<T>();
    table::write_rows<T>(job.outputs().open(arguments.centroids),
                         {centroids.data(), findings.model.k(), rows.dims}, table.columns);
  });
}

}  // namespace

Outcome run_kmeans(const Arguments& arguments, Job& job, const Loaded& loaded) {
  check_outputs(arguments,
                {arguments.labels, arguments.annotate, arguments.trace, arguments.centroids,
                 arguments.model, arguments.report},
                {arguments.input, arguments.weights, arguments.init_file});
  const Table input =
      loaded ? *loaded : table::read(job.runtime(), arguments.input, arguments.read);
  Table table = input;
  Findings findings{
      {input.precision, arguments.kmeans.metric, {input.columns, input.file_columns}}};
  if (arguments.standardize) {
    job.enter(Job::Phase::run);
    findings.model.scaling = table::Scaling::of(job.runtime(), input);
    findings.model.scaling->apply(job.runtime(), table);
    job.enter(Job::Phase::load);
  }
  std::optional<kmeans::Glimpse> glimpse;
  on_rows(table, [&]<class T>(Rows<T>) { fit<T>(job, arguments, table, findings, glimpse); });

  job.enter(Job::Phase::write);
  if (!arguments.standardize) table::note_dominant_column(job.runtime(), input);
  write_outputs(job, arguments, input, findings);
  if (!arguments.report.empty()) {
    if (!glimpse) glimpse.emplace(table, arguments.kmeans);
    job.outputs()
        .open(arguments.report)
        .write(kmeans::report_page(table, findings, *glimpse, job.passes()));
  }

  Outcome outcome = job.finish(input);
  Json keys = {{"k", findings.model.k()},
               {"iterations", findings.model.iterations},
               {"converged", findings.converged},
               {"inertia", findings.model.inertia},
               {"sizes", findings.labelling.sizes}};
  for (const auto& [k, iterations, inertia, silhouette] : findings.candidates) {
    keys["candidates"].push_back({{"k", k},
                                  {"iterations", iterations},
                                  {"inertia", inertia},
                                  {"silhouette", silhouette ? Json(*silhouette) : Json()}});
  }
  add_to_report(outcome, keys);
  if (!arguments.json) outcome.summary += kmeans::describe(findings);
  outcome.digest = [model = std::move(findings.model), labels = findings.labelling.labels] {
    return hash_of<double>(model.centroids) ^ hash_of<Label>(labels) ^
           hash_of<double>({&model.inertia, 1});
  };
  return outcome;
}

Outcome run_predict(const Arguments& arguments, Job& job) {
  check_outputs(arguments, {arguments.labels, arguments.annotate, arguments.trace},
                {arguments.input, arguments.model});
  const Model model = kmeans::read_model(arguments.model);
  for (const auto& [flag, word] : arguments.given) {
    if ((flag == "metric" && arguments.kmeans.metric != model.metric) ||
        (flag == "standardize" && !model.scaling) ||
        (flag == "precision" && arguments.read.precision != table::Precision::automatic &&
         arguments.read.precision != model.precision)) {
      throw Error(fmt::format("{} was not fitted with {}", arguments.model, word));
    }
  }
  const Table input = table::read(job.runtime(), arguments.input,
                                  matching(model.source, model.precision, arguments.read));
  require_columns(input, model.dims(), "the model");

  job.enter(Job::Phase::run);
  Table table = input;
  if (model.scaling) model.scaling->apply(job.runtime(), table);
  kmeans::Options options = arguments.kmeans;
  options.metric = model.metric;
  kmeans::Labelling labelling;
  on_rows(table, [&]<class T>(Rows<T> rows) {
    const std::vector<T> centroids(model.centroids.begin(), model.centroids.end());
    labelling = kmeans::predict<T>(job.runtime(),
                                   {rows, {}, {centroids.data(), model.k(), rows.dims}}, options);
  });

  job.enter(Job::Phase::write);
  write_labels(job, arguments, input, labelling.labels);
  Outcome outcome = job.finish(input);
  add_to_report(outcome,
                {{"k", model.k()}, {"inertia", labelling.inertia}, {"sizes", labelling.sizes}});
  outcome.summary += fmt::format("k = {}: inertia {}\n\n", model.k(), labelling.inertia) +
                     kmeans::describe_clusters(model, labelling.sizes);
  return outcome;
}

}  // namespace coexec::cli
