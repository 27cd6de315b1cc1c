// `coexec kmeans` and `coexec predict`: file, table, job, outputs.
#include <fmt/core.h>

#include "apps/cli/commands.hpp"
#include "apps/cli/console.hpp"
#include "apps/cli/steps.hpp"
#include "apps/kmeans/command/checkpoint.hpp"
#include "apps/kmeans/command/findings.hpp"
#include "apps/table/write.hpp"

namespace coexec::cli {
namespace {

using kmeans::Findings;
using kmeans::Model;
using table::Table;

std::vector<std::string> inputs_of(const Arguments& arguments, std::vector<std::string> more = {}) {
  more.push_back(arguments.input);
  more.insert(more.end(), arguments.more_inputs.begin(), arguments.more_inputs.end());
  return more;
}

Table read_input(const Job& job, const Arguments& arguments, table::ReadOptions options) {
  options.ranks = &job.ranks();
  return table::read_shards(job.runtime(), inputs_of(arguments), options);
}

void check_outputs(const Job& job, const Arguments& arguments,
                   const std::vector<std::string>& outputs,
                   const std::vector<std::string>& other_inputs) {
  if (job.leads()) table::Outputs::check(outputs, inputs_of(arguments, other_inputs));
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
  const Table file =
      table::read(job.runtime(), path,
                  {.precision = data.precision, .if_missing = "Give such rows a weight of 0."});
  const std::span all = file.view<T>().values();
  const Place place = job.ranks().place(data.file_rows);
  if ((file.columns.size() != 1 && file.rows != 1) || all.size() != place.all) {
    throw Error(fmt::format("{} has {} x {} values, but should have one weight for each of {} rows",
                            file.name, file.rows, file.columns.size(), place.all));
  }
  std::vector<T> weights;
  for (std::size_t row = 0; row < data.rows; ++row) {
    const std::size_t at = place.own.begin + data.file_row(row);
    const T weight = weights.emplace_back(all[at]);
    if (weight >= 0 && std::isfinite(weight)) continue;
    throw Error(fmt::format("{}: the weight {} is negative or not finite",
                            file.locate(at % file.rows, {}), weight));
  }
  return weights;
}

void write_labels(Job& job, const Arguments& arguments, const Table& table,
                  std::span<const Label> labels) {
  write_by_row(job, arguments.labels, table, labels, 1, no_label, true);
  if (arguments.annotate.empty()) return;
  const SharedArray<Label> with_gaps = job.runtime().allocate<Label>(table.file_rows);
  std::ranges::fill(with_gaps, no_label);
  for (std::size_t row = 0; row < table.rows; ++row) with_gaps[table.file_row(row)] = labels[row];
  job.write_in_turn(arguments.annotate, table.file_rows, [&](table::OutputFile& file) {
    table::write_annotated(file, table, with_gaps);
  });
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
      if (!glimpse) glimpse.emplace(table, options, job.ranks());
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

  const kmeans::Problem<T> problem{table.view<T>(), weights, start.view<T>()};
  kmeans::Setting setting{.ranks = job.ranks(),
                          .on_move = [&](std::size_t rows) { job.rows_held = rows; }};
  std::optional<kmeans::Checkpointer> checkpointer;
  if (!arguments.checkpoint.empty()) {
    options.k = arguments.ks[0];
    const Json mark = kmeans::fingerprint(job, problem, options, findings.model);
    if (arguments.resume) {
      setting.resume = kmeans::read_checkpoint(job, arguments.checkpoint, mark);
      job.runtime().log(
          Severity::notice,
          setting.resume
              ? fmt::format("going on from iteration {} of start {}",
                            setting.resume->current.iterations, setting.resume->start + 1)
              : arguments.checkpoint + " is not there yet, so the fit starts from the beginning");
    }
    if (job.leads()) {
      checkpointer.emplace(arguments.checkpoint, arguments.checkpoint_seconds, findings.model,
                           mark);
      setting.on_snapshot = [&](kmeans::Snapshot snapshot) {
        checkpointer->take(std::move(snapshot));
      };
    }
  }
  kmeans::fit_each<T>(job.runtime(), problem, options, arguments.ks, take, setting);
}

void write_outputs(Job& job, const Arguments& arguments, const Table& table,
                   const Findings& findings) {
  write_labels(job, arguments, table, findings.labelling.labels);
  if (!job.leads()) return;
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
  if (!arguments.checkpoint.empty() && arguments.ks.size() > 1)
    throw UsageError("--checkpoint needs a single k");
  check_outputs(job, arguments,
                {arguments.labels, arguments.annotate, arguments.trace, arguments.centroids,
                 arguments.model, arguments.report, arguments.checkpoint},
                {arguments.weights, arguments.init_file});
  const Table input = loaded ? *loaded : read_input(job, arguments, arguments.read);
  Table table = input;
  Findings findings{
      {input.precision, arguments.kmeans.metric, {input.columns, input.file_columns}}};
  if (arguments.standardize) {
    job.enter(Job::Phase::run);
    findings.model.scaling = table::Scaling::of(job.runtime(), input, job.ranks());
    findings.model.scaling->apply(job.runtime(), table);
    job.enter(Job::Phase::load);
  }
  std::optional<kmeans::Glimpse> glimpse;
  on_rows(table, [&]<class T>(Rows<T>) { fit<T>(job, arguments, table, findings, glimpse); });

  job.enter(Job::Phase::write);
  if (!arguments.standardize) table::note_dominant_column(job.runtime(), input);
  write_outputs(job, arguments, input, findings);
  if (!arguments.report.empty()) {
    if (!glimpse) glimpse.emplace(table, arguments.kmeans, job.ranks());
    const std::string page = kmeans::report_page(table, findings, *glimpse, job.passes());
    if (job.leads()) job.outputs().open(arguments.report).write(page);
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
  check_outputs(job, arguments, {arguments.labels, arguments.annotate, arguments.trace},
                {arguments.model});
  const Model model = kmeans::read_model(arguments.model);
  for (const auto& [flag, word] : arguments.given) {
    if ((flag == "metric" && arguments.kmeans.metric != model.metric) ||
        (flag == "standardize" && !model.scaling) ||
        (flag == "precision" && arguments.read.precision != table::Precision::automatic &&
         arguments.read.precision != model.precision)) {
      throw Error(fmt::format("{} was not fitted with {}", arguments.model, word));
    }
  }
  const Table input =
      read_input(job, arguments, matching(model.source, model.precision, arguments.read));
  require_columns(input, model.dims(), "the model");

  job.enter(Job::Phase::run);
  Table table = input;
  if (model.scaling) model.scaling->apply(job.runtime(), table);
  kmeans::Options options = arguments.kmeans;
  options.metric = model.metric;
  kmeans::Labelling labelling;
  on_rows(table, [&]<class T>(Rows<T> rows) {
    const std::vector<T> centroids(model.centroids.begin(), model.centroids.end());
    labelling = kmeans::predict<T>(
        job.runtime(), {rows, {}, {centroids.data(), model.k(), rows.dims}}, options, job.ranks());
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
