// `coexec predict`.
#include <ranges>

#include "apps/cli/commands/commands.hpp"
#include "apps/cli/commands/kmeans/findings.hpp"
#include "apps/cli/commands/kmeans/labelling_command.hpp"
#include "apps/common/points.hpp"
#include "apps/kmeans/context.hpp"

namespace coexec::cli {
namespace {

class PredictCommand final : public LabellingCommand {
  CLI::App* describe(CLI::App& app) override {
    CLI::App& command = *app.add_subcommand("predict", "Label rows with a saved model");
    command.add_option("MODEL", model_, "From `coexec kmeans --model`")->required();
    options.add_inputs(command);
    options.add_geometry_flags(
        {command, "The model decides these; if given, they must agree with it"});
    add_label_flags({command, "Outputs"});
    add_job_flags(command, {command, "Outputs"});
    return command.footer("Example:\n  coexec predict model.json new.csv --labels labels.txt");
  }
  Outcome run_job(Job& job, const Loaded& loaded) const override;

  std::string model_;
};

Outcome PredictCommand::run_job(Job& job, const Loaded& /*loaded*/) const {
  check_outputs(job, {}, {model_});
  const kmeans::Model model = kmeans::read_model(model_);
  // Of a flag that is given twice, the last counts.
  for (const auto& [flag, word] : std::views::reverse(given)) {
    if ((flag == "metric" && options.metric != model.metric) ||
        (flag == "standardize" && !model.scaling) ||
        (flag == "precision" && options.read.precision != table::Precision::automatic &&
         options.read.precision != model.precision)) {
      throw Error(fmt::format("{} was not fitted with {}", model_, word));
    }
  }
  const auto need_of = [this, k = static_cast<double>(model.k())](table::Shape shape) {
    return with_outputs(labelling_need(shape, k), shape, k);
  };
  table::Table table =
      read_input(job, job.admitting(need_of, matching(model.source, model.precision, options.read)),
                 [&](double values) { return search_core_seconds(values, model.k()); });
  require_columns(table, model.dims(), "the model");
  job.admit(need_of, table);
  const Input input = with_ids(job, table);

  job.enter(Job::Phase::run);
  if (model.scaling) model.scaling->apply(job.runtime(), table);
  kmeans::Labelling labelling;
  on_rows(table, [&]<class T>(StoredRows<T> rows) {
    const std::vector<T> centroids(model.centroids.begin(), model.centroids.end());
    labelling =
        kmeans::predict<T>(job.runtime(), {rows, {}, {centroids.data(), model.k(), rows.dims}},
                           {.metric = model.metric, .kernel = options.kernel}, job.ranks());
  });

  job.enter(Job::Phase::write);
  write_labels(job, input, table, model, labelling.labels);
  Outcome outcome = job.finish(input.table);
  add_to_report(outcome,
                {{"k", model.k()}, {"inertia", labelling.inertia}, {"sizes", labelling.sizes}});
  outcome.summary += fmt::format("k = {}: inertia {}\n\n", model.k(), labelling.inertia) +
                     kmeans::describe_clusters(model, labelling.sizes);
  return outcome;
}

}  // namespace

std::shared_ptr<JobCommand> predict_command() { return std::make_shared<PredictCommand>(); }

}  // namespace coexec::cli
