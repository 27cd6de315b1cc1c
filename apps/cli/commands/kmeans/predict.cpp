// `coexec predict`.
#include <ranges>

#include "apps/cli/commands/commands.hpp"
#include "apps/cli/commands/kmeans/findings.hpp"
#include "apps/cli/commands/kmeans/labelling_command.hpp"
#include "apps/cli/commands/kmeans/profile.hpp"
#include "apps/common/points.hpp"
#include "apps/kmeans/context.hpp"

namespace coexec::cli {
namespace {

/// More clusters are an index's, whose means nobody reads and whose sums would take much memory.
constexpr std::size_t most_with_means = 256;

/// A few rows may be far by chance.
void warn_if_far(const Job& job, const kmeans::Model& model, double rms_distance,
                 std::size_t rows) {
  const double trained = model.rms_distance;
  const double usual = 2 + 2 / std::sqrt(static_cast<double>(rows));
  if (!(rms_distance > usual * trained) || !job.leads()) return;
  job.runtime().log(
      Severity::warning,
      fmt::format("these rows lie much farther from their centroids than the training rows did: "
                  "{:.3g} against {:.3g}, root mean square. Check their units, or fit again.",
                  rms_distance, trained));
}

std::string describe_new_rows(const kmeans::Model& model, const kmeans::Labelling& labelling,
                              std::span<const double> means, double rms_distance) {
  return fmt::format(
      "k = {}: inertia {}\nDistance to the centroids, root mean square: {:.4g}{}\n\nThe new rows' "
      "sizes{}:\n{}\n"
      "The model's centroids, from its training rows{}:\n{}",
      model.k(), labelling.inertia, rms_distance,
      model.rms_distance >= 0 ? fmt::format(" (in training, {:.4g})", model.rms_distance) : "",
      means.empty() ? "" : " and means",
      kmeans::describe_clusters(model, labelling.sizes, means, "--json has"),
      model.metric == Metric::cosine ? " (only their directions count)" : "",
      kmeans::describe_clusters(model, {}, model.plain_centroids<double>(), "its file has"));
}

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
    Need need = labelling_need(shape, k);
    if (k <= most_with_means) {
      need.enough += 2 * sums_need(shape, k, false);
      need.each += sums_need(shape, k, false);
    }
    return with_outputs(need, shape, k);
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
  std::vector<double> means;
  if (model.k() <= most_with_means) {
    table.visit_stored([&]<class T>(StoredRows<T> rows) {
      means = kmeans::plain_means<T>(job.runtime(), model, rows, {}, labelling.labels, {model.k()},
                                     job.ranks());
    });
  }
  const std::size_t rows = job.ranks().place(table.rows).all;
  const double rms_distance = std::sqrt(labelling.inertia / static_cast<double>(rows));
  warn_if_far(job, model, rms_distance, rows);

  Outcome outcome = job.finish(input.table);
  Json keys = {{"k", model.k()},
               {"inertia", labelling.inertia},
               {"sizes", labelling.sizes},
               {"rms_distance", rms_distance},
               {"training_rms_distance", model.rms_distance}};
  const Rows<double> by_cluster = rows_of(means, model.dims());
  for (std::size_t cluster = 0; json && cluster < by_cluster.count; ++cluster)
    keys["means"].push_back(labelling.sizes[cluster] > 0 ? Json(by_cluster[cluster]) : Json());
  add_to_report(outcome, keys);
  if (!json) outcome.summary += describe_new_rows(model, labelling, means, rms_distance);
  return outcome;
}

}  // namespace

std::shared_ptr<JobCommand> predict_command() { return std::make_shared<PredictCommand>(); }

}  // namespace coexec::cli
