#include "apps/cli/commands/kmeans/checkpoint.hpp"

#include <atomic>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "apps/cli/common/console.hpp"
#include "apps/cli/common/json_reader.hpp"
#include "apps/kmeans/checks.hpp"
#include "apps/kmeans/hierarchy.hpp"

namespace coexec::kmeans {
namespace {

using cli::Json;

/// A sum over the values, each mixed with its place, so that any cut among ranks gives the same.
template <Real T>
std::string digest(const Runtime& runtime, StoredRows<T> rows, const Collective& ranks) {
  const std::size_t first = ranks.place(rows.count * rows.dims).own.begin;
  std::atomic<std::uint64_t> own = 0;
  runtime.for_each(rows.count * rows.dims, 65536, [&](Range some) {
    std::vector<T> values(some.size());
    rows.copy_values(some, values.data());
    std::uint64_t sum = 0;
    for (std::size_t at = some.begin; at < some.end; ++at)
      sum += Random(first + at)(std::bit_cast<std::uint64_t>(double{values[at - some.begin]}));
    own += sum;
  });
  const std::vector<std::uint64_t> all = ranks.each(own.load());
  return fmt::format("{:016x}", std::reduce(all.begin(), all.end()));
}

constexpr std::array stages{"starts", "breathing", "settling", "capping"};
/// Options that version 1 of the format does not know. A fingerprint has them only if they are
/// used.
constexpr std::array later_options{"refine", "hierarchical", "max-size", "batch"};

int version_for(const Json& fingerprint) {
  const auto used = [&](const char* option) { return fingerprint.contains(option); };
  return std::ranges::any_of(later_options, used) ? 2 : 1;
}

Json to_json(const Snapshot& snapshot, const Json& fingerprint) {
  Json json = {{"fingerprint", fingerprint},
               {"start", snapshot.start},
               {"converged", snapshot.current.converged},
               {"best", nullptr}};
  if (const std::optional<State>& best = snapshot.best) {
    json["best"] = {{"iterations", best->iterations},
                    {"converged", best->converged},
                    {"inertia", best->inertia},
                    {"centroids", best->centroids}};
    if (best->seen.batches > 0)
      json["best"]["seen"] = {{"batches", best->seen.batches}, {"weights", best->seen.weights}};
  }
  if (version_for(fingerprint) == 1) return json;
  const auto [inertia, weight, last_mean] = snapshot.window;
  json.update({{"stage", stages.at(static_cast<std::size_t>(snapshot.stage))},
               {"steps", snapshot.steps},
               {"depth", snapshot.depth},
               {"coarse", snapshot.hierarchy.coarse},
               {"cells", snapshot.hierarchy.cells},
               {"window", {inertia, weight, last_mean}}});
  return json;
}

Snapshot parse(const Json& json, Model model) {
  Snapshot snapshot{cli::count_at(json, "start"),
                    {std::move(model.centroids), model.iterations, json.at("converged"), 0,
                     std::move(model.seen)}};
  if (const Json& best = json.at("best"); !best.is_null()) {
    snapshot.best = {best.at("centroids"), cli::count_at(best, "iterations"), best.at("converged"),
                     best.at("inertia")};
    if (best.contains("seen"))
      snapshot.best->seen = {cli::count_at(best["seen"], "batches"), best["seen"].at("weights")};
  }
  if (version_for(json.at("fingerprint")) == 1) return snapshot;
  snapshot.stage = static_cast<Stage>(
      std::ranges::find(stages, json.at("stage").get<std::string>()) - stages.begin());
  snapshot.steps = cli::count_at(json, "steps");
  snapshot.depth = cli::count_at(json, "depth");
  snapshot.hierarchy = {json.at("coarse"), json.at("cells")};
  const Json& window = json.at("window");
  snapshot.window = {window.at(0), window.at(1), window.at(2)};
  return snapshot;
}

bool cells_match(const Hierarchy& hierarchy, std::size_t k, std::size_t dims) {
  const std::set cells(hierarchy.cells.begin(), hierarchy.cells.end());
  return hierarchy.coarse.size() == coarse_count(k) * dims && hierarchy.cells.size() == k &&
         cells.size() == coarse_count(k) && *cells.begin() == 0 &&
         std::cmp_equal(*cells.rbegin(), cells.size() - 1);
}

/// Whether a fit with this fingerprint could have left it.
bool parts_match(const Snapshot& snapshot, const Json& fit) {
  const std::size_t k = fit.at("k");
  const std::size_t dims = fit.at("dims");
  const bool starting = snapshot.stage == Stage::starts;
  const auto whole = [&](const State& state) {
    return state.centroids.size() == k * dims &&
           (fit.contains("batch") || state.seen.batches == 0) && is_sound(state.seen, k);
  };
  const bool stage_is_used =
      starting || (snapshot.stage == Stage::capping
                       ? fit.contains("max-size") && k > 1
                       : snapshot.stage < Stage::capping && fit.contains("refine"));
  return stage_is_used && snapshot.start < (starting ? fit.at("n-init").get<std::size_t>() : 1) &&
         snapshot.depth <= k && whole(snapshot.current) &&
         snapshot.best.has_value() == (snapshot.start > 0 || snapshot.stage == Stage::settling) &&
         (!snapshot.best || whole(*snapshot.best)) &&
         (starting && fit.contains("hierarchical") ? cells_match(snapshot.hierarchy, k, dims)
                                                   : snapshot.hierarchy.coarse.empty());
}

void require_same_fit(const std::string& path, const Json& saved, const Json& wanted) {
  const auto compare = [&](const std::string& key, const Json& theirs) {
    const Json ours = wanted.value(key, Json(false));
    if (theirs == ours) return;
    throw Error(
        fmt::format("{} is the checkpoint of another fit: it has {} {}, and this one has {}. Run "
                    "without --resume to start again.",
                    path, key, theirs.dump(), ours.dump()));
  };
  for (const char* key : later_options) compare(key, saved.value(key, Json(false)));
  for (const auto& entry : wanted.items()) compare(entry.key(), saved.at(entry.key()));
}

}  // namespace

template <Real T>
Json fingerprint(const cli::Job& job, const StoredProblem<T>& problem, const Options& options,
                 const Model& model) {
  constexpr std::array inits{"auto", "kmeans++", "kmeans-parallel", "random", "first"};
  Json mark = {{"k", options.k},
               {"rows", job.ranks().place(problem.rows.count).all},
               {"dims", problem.rows.dims},
               {"precision", sizeof(T) == 4 ? "f32" : "f64"},
               {"standardize", model.scaling.has_value()},
               {"metric", options.metric == Metric::cosine ? "cosine" : "euclidean"},
               {"init", problem.start.count > 0 ? digest<T>(job.runtime(), problem.start, alone())
                                                : inits.at(static_cast<std::size_t>(options.init))},
               {"seed", options.seed},
               {"n-init", options.starts},
               {"max-iter", options.max_iterations},
               {"tol", options.tolerance},
               {"iterations", options.iterations ? Json(*options.iterations) : Json()},
               {"sample", options.sample},
               {"weights",
                digest<T>(job.runtime(), Rows<T>{problem.weights.data(), problem.weights.size(), 1},
                          job.ranks())},
               {"data", digest(job.runtime(), problem.rows, job.ranks())}};
  if (options.refine) mark["refine"] = true;
  if (options.hierarchical) mark["hierarchical"] = true;
  if (options.max_size > 0) mark["max-size"] = options.max_size;
  if (options.batch > 0) mark["batch"] = options.batch;
  return mark;
}

template Json fingerprint(const cli::Job&, const StoredProblem<float>&, const Options&,
                          const Model&);
template Json fingerprint(const cli::Job&, const StoredProblem<double>&, const Options&,
                          const Model&);

// Only the first rank need be able to see the file.
std::optional<Snapshot> read_checkpoint(const cli::Job& job, const std::string& path,
                                        const Json& fingerprint) {
  std::string text;
  Model model;
  if (job.leads() && std::filesystem::exists(path)) {
    model = read_model(path, &text);
    if (text.empty()) throw Error(path + " is a model, but not a checkpoint");
  }
  text = job.ranks().allgather(text)[0];
  if (text.empty()) return std::nullopt;
  model.centroids = job.ranks().join<double>(model.centroids);
  model.iterations = job.ranks().each(model.iterations)[0];
  model.seen = {job.ranks().each(model.seen.batches)[0],
                job.ranks().join<double>(model.seen.weights)};
  try {
    const Json json = cli::read_json(path, text);
    require_same_fit(path, json.at("fingerprint"), fingerprint);
    Snapshot snapshot = parse(json, std::move(model));
    if (!parts_match(snapshot, fingerprint)) throw std::invalid_argument("its parts do not match");
    return snapshot;
  } catch (const Json::exception& error) {
    throw Error(path + " is a damaged checkpoint: " + cli::reason_of(error));
  } catch (const std::invalid_argument& error) {
    throw Error(path + " is a damaged checkpoint: " + error.what());
  }
}

Checkpointer::Checkpointer(std::string path, double seconds, Model model, Json fingerprint)
    : path_(std::move(path)), model_(std::move(model)), fingerprint_(std::move(fingerprint)) {
  thread_ = std::jthread([this, seconds](const std::stop_token& stop) {
    for (bool last = false; !last;) {
      const int signal = reprieve_.wait(seconds);
      last = stop.stop_requested();
      try {
        save();
        if (signal != 0) {
          cli::say(Severity::notice,
                   saved_ ? fmt::format("stopped, and saved iteration {} in {}", model_.iterations,
                                        path_)
                          : "stopped before the first iteration, so there is nothing new to save");
        }
      } catch (const std::exception& error) {
        cli::say(Severity::warning, std::string("the checkpoint was not saved: ") + error.what());
      }
      if (signal != 0) cli::obey(signal);
    }
  });
}

Checkpointer::~Checkpointer() {
  thread_.request_stop();
  reprieve_.wake();
}

void Checkpointer::take(Snapshot snapshot) {
  const std::lock_guard lock(mutex_);
  unsaved_ = std::move(snapshot);
}

void Checkpointer::save() {
  std::unique_lock lock(mutex_);
  std::optional<Snapshot> snapshot = std::exchange(unsaved_, std::nullopt);
  lock.unlock();
  if (!snapshot) return;
  const Json json = to_json(*snapshot, fingerprint_);
  model_.centroids = std::move(snapshot->current.centroids);
  model_.iterations = snapshot->current.iterations;
  model_.seen = std::move(snapshot->current.seen);
  table::OutputFile file(path_);
  write_model(file, model_, json.dump(), version_for(fingerprint_));
  file.sync();
  file.commit();
  saved_ = true;
}

}  // namespace coexec::kmeans
