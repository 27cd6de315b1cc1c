// `coexec kmeans`: file, table, job, outputs.
#include "apps/cli/commands/commands.hpp"
#include "apps/cli/commands/kmeans/checkpoint.hpp"
#include "apps/cli/commands/kmeans/findings.hpp"
#include "apps/cli/commands/kmeans/labelling_command.hpp"
#include "apps/cli/common/console.hpp"
#include "apps/kmeans/work.hpp"
#include "apps/table/inputs.hpp"
#include "apps/table/read.hpp"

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
  Table read_start(const Job& job, const Table& data, const Model& model) const;
  template <Real T>
  void fit(Job& job, kmeans::Options fitting, const Table& table, Findings& findings,
           std::optional<kmeans::RowSample>& sample) const;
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
              "auto, kmeans++, kmeans-parallel, random, first, or centroids",
              [this](Text text) { take_init(text); });
  flags.seed("For every random choice (default 0)", kmeans_.seed);
  flags.count("--n-init", "Starts; the least inertia wins (default 1)", kmeans_.starts);
  flags.count("--max-iter", "The most iterations (default 300)", kmeans_.max_iterations,
              whole_number(0));
  flags.real("--tol", "T", "Stop at this movement, relative to the variance (default 1e-4)",
             kmeans_.tolerance, real_number(0, 1e300));
  flags.count("--iterations", "Run exactly this many", kmeans_.iterations, whole_number(0));
  flags.text("--weights", "FILE", "One weight for each row", weights_);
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
  outputs.text("--report", "OUT.html", "A page of plots", report_);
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
  return need;
}

Table KmeansCommand::read_start(const Job& job, const Table& data, const Model& model) const {
  Table start = table::read(job.runtime(), init_file_, matching(model.source, data.precision, {}));
  require_columns(start, data.columns.size(), "the data");
  table::require_finite(start, {0, start.rows});
  if (ks_ != std::vector{start.rows}) {
    throw Error(
        fmt::format("{} has {} centroids, so -k must be {}", start.name, start.rows, start.rows));
  }
  if (model.scaling) model.scaling->apply(job.runtime(), start);
  return start;
}

template <Real T>
SharedArray<T> read_weights(const Job& job, const std::string& path, const Table& data) {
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
  SharedArray<T> weights = job.runtime().allocate<T>(data.rows);
  for (std::size_t row = 0; row < data.rows; ++row) {
    const std::size_t at = place.own.begin + data.file_row(row);
    const T weight = weights[row] = all[at];
    tend_at(job.runtime(), row);
    if (weight >= 0 && std::isfinite(weight)) continue;
    throw Error(fmt::format("{}: the weight {} is negative or not finite",
                            file.locate(at % file.rows, {}), weight));
  }
  return weights;
}

/// Fits each k, and keeps the one with the best silhouette.
template <Real T>
void KmeansCommand::fit(Job& job, kmeans::Options fitting, const Table& table, Findings& findings,
                        std::optional<kmeans::RowSample>& sample) const {
  table::check_format<T>(centroids_);
  const SharedArray<T> weights = read_weights<T>(job, weights_, table);
  const Table start = init_file_.empty() ? Table() : read_start(job, table, findings.model);
  job.enter(Job::Phase::run);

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
  std::optional<double> best;
  const auto take = [&](kmeans::Result<T> result) {
    std::optional<double> silhouette;
    if (ks_.size() > 1) {
      if (!sample) sample.emplace(job.runtime(), table, fitting, job.ranks());
      silhouette = sample->silhouette(result);
      findings.candidates.push_back(
          {result.sizes.size(), result.iterations, result.inertia, silhouette});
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

  const kmeans::StoredProblem<T> problem{table.stored<T>(), weights, start.view<T>()};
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

Outcome KmeansCommand::run_job(Job& job, const Loaded& loaded) const {
  if (!checkpoint_.empty() && ks_.size() > 1) throw UsageError("--checkpoint needs a single k");
  if (kmeans_.hierarchical && !init_file_.empty())
    throw UsageError("--hierarchical makes its own centroids, so --init cannot be a file");
  check_outputs(job, {centroids_, model_, report_, checkpoint_}, {weights_, init_file_});
  table::check_format<float>(centroids_);
  kmeans::Options fitting = kmeans_;
  fitting.metric = options.metric;
  fitting.kernel = options.kernel;
  const auto core_seconds = [&](double values) {
    return fitting.sample > 0 ? 0 : kmeans::fit_core_seconds(values, fitting, ks_);
  };
  const NeedOf need = [this](table::Shape shape) { return need_of(shape); };
  Table table = loaded ? *loaded : read_input(job, job.admitting(need, options.read), core_seconds);
  job.admit(need, table);
  const Input input = with_ids(job, table);
  Findings findings{{table.precision, fitting.metric, {table.columns, table.file_columns}}};
  if (options.standardize) {
    job.enter(Job::Phase::run);
    findings.model.scaling = table::Scaling::of(job.runtime(), table, job.ranks());
    findings.model.scaling->apply(job.runtime(), table);
    job.enter(Job::Phase::load);
  }
  std::optional<kmeans::RowSample> sample;
  on_rows(table, [&]<class T>(StoredRows<T>) { fit<T>(job, fitting, table, findings, sample); });

  job.enter(Job::Phase::write);
  if (!options.standardize) table::note_dominant_column(job.runtime(), table);
  write_outputs(job, input, table, findings);
  if (!report_.empty()) {
    if (!sample) sample.emplace(job.runtime(), table, fitting, job.ranks());
    const std::string page = kmeans::report_page(table, findings, *sample, job.passes());
    if (job.leads()) job.outputs().open(report_).write(page);
  }

  Outcome outcome = job.finish(input.table);
  Json keys = {{"k", findings.model.k()},
               {"iterations", findings.model.iterations},
               {"converged", findings.converged},
               {"inertia", findings.model.inertia},
               {"sizes", findings.labelling.sizes}};
  if (kmeans_.batch > 0) keys["batches"] = findings.model.seen.batches;
  for (const auto& [k, iterations, inertia, silhouette] : findings.candidates) {
    keys["candidates"].push_back({{"k", k},
                                  {"iterations", iterations},
                                  {"inertia", inertia},
                                  {"silhouette", silhouette ? Json(*silhouette) : Json()}});
  }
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
