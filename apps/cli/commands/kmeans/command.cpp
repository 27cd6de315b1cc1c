// `coexec kmeans`: file, table, job, outputs.
#include "apps/cli/commands/commands.hpp"
#include "apps/cli/commands/kmeans/checkpoint.hpp"
#include "apps/cli/commands/kmeans/labelling_command.hpp"
#include "apps/cli/commands/kmeans/report_page.hpp"
#include "apps/cli/commands/kmeans/start.hpp"
#include "apps/cli/commands/kmeans/weights.hpp"
#include "apps/cli/common/console.hpp"
#include "apps/kmeans/work.hpp"
#include "apps/table/inputs.hpp"

namespace coexec::cli {
namespace {

using kmeans::Findings;
using kmeans::Model;
using table::Table;

class KmeansCommand final : public LabellingCommand {
  CLI::App* describe(CLI::App& app) override;
  Outcome run_job(Job& job, const Loaded& loaded) const override;

  void take_ks(Text text);
  void take_init(Text text);
  Need need_of(table::Shape shape) const;
  kmeans::Options fit_options() const;
  template <Real T>
  Findings cluster(Job& job, const table::ReadOptions& read, Input& input) const;
  template <Real T>
  void fit(Job& job, const kmeans::StoredProblem<T>& problem, const kmeans::RowSample* sample,
           Findings& findings) const;
  template <Real T>
  void write_report(Job& job, const Table& table, const std::string& weights_column,
                    const kmeans::StoredProblem<T>& problem, const kmeans::RowSample& sample,
                    const Findings& findings) const;
  void write_outputs(Job& job, const Input& input, const Table& table,
                     const Findings& findings) const;

  kmeans::Options kmeans_;
  std::vector<std::size_t> ks_;
  std::string init_file_;
  std::string weights_;
  std::string centroids_;
  std::string model_;
  std::string report_;
  std::string checkpoint_;
  double checkpoint_seconds_ = 30;
  bool resume_ = false;
};

CLI::App* KmeansCommand::describe(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("kmeans", "Cluster the rows of a file");
  options.add_inputs(command);
  const Flags flags(command, "Clustering");
  flags
      .value("-k", "K", "Clusters. With a range such as 2..20, the best silhouette wins",
             [this](Text text) { take_ks(text); })
      ->required();
  flags.value("--init", "METHOD|FILE",
              "auto, kmeans++, kmeans-parallel, random, first; centroids, or a model",
              [this](Text text) { take_init(text); });
  flags.seed("For every random choice (default 0)", kmeans_.seed);
  flags.count("--n-init", "Starts; the least inertia wins (default 1)", kmeans_.starts);
  flags.count("--max-iter", "The most iterations (default 300)", kmeans_.max_iterations,
              whole_number(0));
  flags.real("--tol", "T", "Stop at this movement, relative to the variance (default 1e-4)",
             kmeans_.tolerance, real_number(0, 1e300));
  flags.count("--iterations", "Run exactly this many", kmeans_.iterations, whole_number(0));
  flags.text("--weights", "FILE|COL", "One weight for each row, in a file or a column", weights_);
  flags.count("--sample", "Fit on this many random rows, then label all", kmeans_.sample);
  options.add_geometry_flags(flags);
  flags.toggle("--no-prune", "Keep no bounds between passes", [this] { kmeans_.prune = false; });

  const Flags methods(command, "Other methods");
  methods.toggle("--refine", "Split and merge clusters while that lowers the inertia",
                 [this] { kmeans_.refine = true; });
  methods.toggle("--hierarchical", "Coarse clusters, then clusters within them: fast for a large k",
                 [this] { kmeans_.hierarchical = true; });
  methods.count("--max-size", "Give no cluster more rows than this", kmeans_.max_size);
  methods.count("--batch", "Fit by mini-batches of this many rows", kmeans_.batch)
      ->excludes("--refine", "--hierarchical", "--max-size", "--sample", "--tol");

  const Flags outputs(command, "Outputs (the format follows the extension)");
  outputs.text("--centroids", "OUT", "The centroids, in the input's units", centroids_);
  outputs.text("--model", "OUT.json", "A model for `coexec predict`", model_);
  outputs.text("--report", "OUT.html", "A page that explains the clusters", report_);
  add_label_flags(outputs);
  const Flags stopping(command, "Stopping and going on");
  stopping.text("--checkpoint", "FILE", "Save the fit here now and then, and on SIGINT or SIGTERM",
                checkpoint_);
  stopping
      .real("--checkpoint-every", "SECONDS", "How often (default 30)", checkpoint_seconds_,
            real_number(0.001, 1e6))
      ->needs("--checkpoint");
  stopping
      .toggle("--resume", "Go on from the checkpoint, if there is one", [this] { resume_ = true; })
      ->needs("--checkpoint");
  add_job_flags(command, outputs);
  return command.footer(R"(Examples:
  coexec kmeans sales.csv -k 5 --standardize --annotate clusters.csv
  coexec kmeans points.npy -k 2..20 --report report.html
  coexec kmeans vectors.fvecs -k 1024 --metric cosine --model model.json
  coexec kmeans vectors.fvecs -k 65536 --hierarchical --centroids centroids.npy
  coexec kmeans shards/ -k 200 --id-column id --labels labels.parquet --representatives top.csv)");
}

/// Such as 8, 2..20, or 2,4,8.
void KmeansCommand::take_ks(Text text) {
  constexpr std::size_t most_values = 10000;
  const auto number = [](Text part, std::size_t least) {
    if (const std::string wrong = whole_number(least)(part); !wrong.empty())
      throw CLI::ValidationError("-k", wrong);
    return static_cast<std::size_t>(std::stold(part));
  };
  std::istringstream items(text + ",");
  for (std::string item; std::getline(items, item, ',');) {
    const std::size_t dots = item.find("..");
    const std::size_t first = number(item.substr(0, dots), 1);
    const std::size_t last =
        dots == std::string::npos ? first : number(item.substr(dots + 2), first);
    if (ks_.size() + (last - first) >= most_values)
      throw CLI::ValidationError("-k", fmt::format("it can have at most {} values", most_values));
    for (std::size_t k = first; k <= last; ++k) ks_.push_back(k);
  }
  std::ranges::sort(ks_);
  ks_.erase(std::ranges::unique(ks_).begin(), ks_.end());
}

void KmeansCommand::take_init(Text text) {
  using enum kmeans::Init;
  const std::map<std::string, kmeans::Init> methods{
      {"auto", automatic},           {"kmeans++", plus_plus}, {"k-means++", plus_plus},
      {"kmeans-parallel", parallel}, {"random", random},      {"first", first}};
  if (methods.contains(text)) {
    kmeans_.init = methods.at(text);
  } else if (text.find_first_of("./") != std::string::npos || std::ifstream(text)) {
    init_file_ = text;
  } else {
    throw CLI::ValidationError("--init", CLI::IsMember(methods)(text) + ", and is no file");
  }
}

Need KmeansCommand::need_of(table::Shape shape) const {
  // The rows are one rank's, so they do not bound k. A k above them all is refused as that.
  const auto k = static_cast<double>(ks_.back());
  Need need = with_outputs(fit_need(shape, k, !weights_.empty()), shape, k);
  need.enough += methods_need(shape, k, kmeans_);
  const bool draws_from_all = init_file_.empty() && kmeans_.init != kmeans::Init::first &&
                              kmeans_.sample == 0 && kmeans_.batch == 0 && !kmeans_.hierarchical &&
                              !resume_;
  if (draws_from_all) need.least += 2 * shape.rows;
  if (k > shape.rows) need.least = 0;
  need.enough += static_cast<double>(kmeans_.sample) < shape.rows
                     ? static_cast<double>(kmeans_.sample) * (shape.row_bytes() + 80)
                     : 0;
  if (ks_.size() == 1 && report_.empty()) return need;
  const double sampled = std::min<double>(shape.rows, kmeans::RowSample::most_rows);
  const double pairs = ks_.size() > 1 ? sampled * sampled * sizeof(double) : 0;
  need.least += pairs;
  need.enough += pairs + sampled * (shape.dims * 3 * sizeof(double) + 1024);
  need.enough += sampled * static_cast<double>(ks_.size() * sizeof(Label));
  return need;
}

kmeans::Options KmeansCommand::fit_options() const {
  kmeans::Options fitting = kmeans_;
  fitting.metric = options.metric;
  fitting.kernel = options.kernel;
  return fitting;
}

/// Fits each k, and keeps the one with the best silhouette. There is a `sample` if there are
/// several.
template <Real T>
void KmeansCommand::fit(Job& job, const kmeans::StoredProblem<T>& problem,
                        const kmeans::RowSample* sample, Findings& findings) const {
  kmeans::Options fitting = fit_options();
  std::vector<kmeans::Progress> history;
  fitting.on_iteration = [&](const kmeans::Progress& progress) {
    history.push_back(progress);
    if (job.quiet()) return;
    show_progress(fmt::format("k = {}, start {}, {} {}: movement {:.3g}, devices {:.0f}%",
                              ks_[findings.candidates.size()], progress.start + 1,
                              kmeans_.batch > 0 ? "batch" : "iteration", progress.iteration,
                              progress.movement,
                              job.passes().empty() ? 0 : job.passes().back().device_share));
  };
  std::optional<kmeans::Silhouette> score;
  std::optional<double> best;
  const auto take = [&](kmeans::Result<T> result) {
    std::optional<double> silhouette;
    if (ks_.size() > 1) {
      if (!score) score.emplace(job.runtime(), sample->rows());
      std::vector<Label> labels = sample->pick<Label>(result.labels);
      silhouette = (*score)(labels);
      findings.candidates.push_back(
          {result.sizes.size(), result.iterations, result.inertia, silhouette, std::move(labels)});
    }
    if (findings.model.centroids.empty() || silhouette > best) {
      best = silhouette;
      findings.model.centroids.assign(result.centroids.begin(), result.centroids.end());
      findings.model.iterations = result.iterations;
      findings.model.inertia = result.inertia;
      findings.model.seen = result.seen;
      findings.converged = result.converged;
      findings.history = history;
      findings.labelling = std::move(result);
    }
    history.clear();
  };

  kmeans::Context context{.ranks = job.ranks(),
                          .on_move = [&](std::size_t rows) { job.rows_held = rows; }};
  std::optional<kmeans::Checkpointer> checkpointer;
  if (!checkpoint_.empty()) {
    fitting.k = ks_[0];
    const Json mark = kmeans::fingerprint(job, problem, fitting, findings.model);
    if (resume_) {
      context.resume = kmeans::read_checkpoint(job, checkpoint_, mark);
      job.runtime().log(
          Severity::notice,
          context.resume
              ? fmt::format("going on from iteration {} of start {}",
                            context.resume->current.iterations, context.resume->start + 1)
              : checkpoint_ + " is not there yet, so the fit starts from the beginning");
    }
    if (job.leads()) checkpointer.emplace(checkpoint_, checkpoint_seconds_, findings.model, mark);
    context.on_snapshot = [&](kmeans::Snapshot snapshot) {
      // A rank whose rows have changed fails before the exchange, so the snapshot is not taken.
      table::require_unchanged_inputs();
      std::int64_t nothing = 0;
      job.ranks().allreduce({&nothing, 1});
      if (checkpointer) checkpointer->take(std::move(snapshot));
    };
  }
  kmeans::fit_each<T>(job.runtime(), problem, fitting, ks_, take, context);
  if (!score || !job.leads()) return;
  // Those fits take some megabytes, which a tight limit cannot spare.
  constexpr std::size_t roomy = std::size_t{256} << 20;
  const std::size_t limit = options.runtime.host_memory;
  findings.doubts =
      kmeans::judge_choice(job.runtime(), *sample, *score, fitting, findings.candidates,
                           findings.model.k(), limit == 0 || limit >= roomy);
}

template <Real T>
void KmeansCommand::write_report(Job& job, const Table& table, const std::string& weights_column,
                                 const kmeans::StoredProblem<T>& problem,
                                 const kmeans::RowSample& sample, const Findings& findings) const {
  const Model& model = findings.model;
  const std::span<const Label> labels = findings.labelling.labels;
  const std::size_t shown = std::min(model.k(), kmeans::Profile::most_clusters);
  const auto weight_of = [&](std::size_t row) {
    return problem.weights.empty() ? 1 : problem.weights[row];
  };
  const kmeans::Profile profile(
      model, findings.labelling.sizes,
      kmeans::plain_means<T>(job.runtime(), model, problem.rows, problem.weights, labels,
                             {1, shown + 1}, job.ranks()),
      sample,
      kmeans::unused_columns(table, {labels, shown, weight_of, weights_column}, job.ranks()));
  const kmeans::Options fitting = fit_options();
  const kmeans::Provenance provenance{table,
                                      fitting,
                                      weights_,
                                      job.ranks().place(table.file_rows).all,
                                      kmeans::first_dropped(job.runtime(), table, job.ranks()),
                                      job.notices(),
                                      job.passes()};
  const std::vector<Label> sampled = sample.pick(labels);
  if (job.leads())
    job.outputs().open(report_).write(
        kmeans::report_page(provenance, findings, profile, sample, sampled));
}

void KmeansCommand::write_outputs(Job& job, const Input& input, const Table& table,
                                  const Findings& findings) const {
  write_labels(job, input, table, findings.model, findings.labelling.labels);
  if (!job.leads()) return;
  if (!model_.empty()) kmeans::write_model(job.outputs().open(model_), findings.model);
  if (centroids_.empty()) return;
  table.visit_stored([&]<class T>(StoredRows<T> rows) {
    const std::vector<T> centroids = findings.model.plain_centroids<T>();
    table::write_rows<T>(job.outputs().open(centroids_),
                         {centroids.data(), findings.model.k(), rows.dims}, table.columns,
                         {"centroid"});
  });
}

template <Real T>
Findings KmeansCommand::cluster(Job& job, const table::ReadOptions& read, Input& input) const {
  table::check_format<T>(centroids_);
  const SharedArray<T> weights = weights_.empty() ? SharedArray<T>()
                                 : read.weights.empty()
                                     ? weights_in_file<T>(job, weights_, input.table)
                                     : weights_in_column<T>(job, read, input.table);
  Table table = input.table;
  Findings findings{{table.precision, options.metric, {table.columns, table.file_columns}}};
  Model& model = findings.model;
  if (options.standardize) {
    job.enter(Job::Phase::run);
    model.scaling = table::Scaling::of(job.runtime(), table, job.ranks());
    model.scaling->apply(job.runtime(), table);
    job.enter(Job::Phase::load);
  }
  const Table start =
      init_file_.empty() ? Table() : kmeans::read_start(job.runtime(), init_file_, model);
  if (!init_file_.empty() && ks_ != std::vector{start.rows})
    throw Error(
        fmt::format("{} has {} centroids, so -k must be {}", start.name, start.rows, start.rows));

  job.enter(Job::Phase::run);
  const kmeans::StoredProblem<T> problem{table.stored<T>(), weights, start.view<T>()};
  std::optional<kmeans::RowSample> sample;
  if (ks_.size() > 1) sample.emplace(job.runtime(), problem, fit_options(), job.ranks());
  on_rows(table, [&](auto /*rows*/) { fit(job, problem, sample ? &*sample : nullptr, findings); });

  job.enter(Job::Phase::write);
  if (!model_.empty())
    model.rms_distance = std::sqrt(model.inertia / total_weight<T>(job, weights, table.rows));
  if (!options.standardize) table::note_dominant_column(job.runtime(), table);
  write_outputs(job, input, table, findings);
  if (report_.empty()) return findings;
  if (!sample) sample.emplace(job.runtime(), problem, fit_options(), job.ranks());
  write_report(job, input.table, read.weights, problem, *sample, findings);
  return findings;
}

Outcome KmeansCommand::run_job(Job& job, const Loaded& loaded) const {
  if (!checkpoint_.empty() && ks_.size() > 1) throw UsageError("--checkpoint needs a single k");
  if (kmeans_.hierarchical && !init_file_.empty())
    throw UsageError("--hierarchical makes its own centroids, so --init cannot be a file");
  table::ReadOptions read = options.read;
  if (names_a_column(job, weights_)) {
    read.weights = weights_;
    read.keeps_cells = true;
  }
  check_outputs(job, {centroids_, model_, report_, checkpoint_},
                {read.weights.empty() ? weights_ : "", init_file_});
  table::check_format<float>(centroids_);
  const auto core_seconds = [&](double values) {
    return kmeans_.sample > 0 ? 0 : kmeans::fit_core_seconds(values, fit_options(), ks_);
  };
  const NeedOf need = [this](table::Shape shape) { return need_of(shape); };
  Table table = loaded ? *loaded : read_input(job, job.admitting(need, read), core_seconds);
  job.admit(need, table);
  Input input = with_ids(job, std::move(table));
  Findings findings = input.table.precision == table::Precision::f32
                          ? cluster<float>(job, read, input)
                          : cluster<double>(job, read, input);

  Outcome outcome = job.finish(input.table);
  Json keys = {{"k", findings.model.k()},
               {"iterations", findings.model.iterations},
               {"converged", findings.converged},
               {"inertia", findings.model.inertia},
               {"sizes", findings.labelling.sizes}};
  if (kmeans_.batch > 0) keys["batches"] = findings.model.seen.batches;
  for (const kmeans::Candidate& one : findings.candidates) {
    Json& entry = keys["candidates"].emplace_back(
        Json{{"k", one.k},
             {"iterations", one.iterations},
             {"inertia", one.inertia},
             {"silhouette", one.silhouette ? Json(*one.silhouette) : Json()},
             {"stability", Json()}});
    if (!one.stability) continue;
    entry["stability"] = {{"starts", kmeans::compared_starts},
                          {"silhouette_min", one.stability->least_silhouette},
                          {"silhouette_max", one.stability->greatest_silhouette},
                          {"agreement", one.stability->agreement},
                          {"picked", one.stability->picked}};
  }
  if (ks_.size() > 1) keys["cautions"] = findings.doubts;
  add_to_report(outcome, keys);
  if (!json) outcome.summary += kmeans::describe(findings);
  outcome.digest = [model = std::move(findings.model), labels = findings.labelling.labels] {
    return hash_of<double>(model.centroids) ^ hash_of<Label>(labels) ^
           hash_of<double>({&model.inertia, 1});
  };
  return outcome;
}

}  // namespace

std::shared_ptr<JobCommand> kmeans_command() { return std::make_shared<KmeansCommand>(); }

}  // namespace coexec::cli
