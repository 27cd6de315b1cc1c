#include "apps/cli/commands/kmeans/checkpoint.hpp"

#include <atomic>
#include <utility>

#include <fmt/core.h>

#include "apps/cli/common/console.hpp"
#include "apps/cli/common/json_reader.hpp"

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

Snapshot parse(const Json& json, Model model) {
  Snapshot snapshot{cli::count_at(json, "start"),
                    {std::move(model.centroids), model.iterations, json.at("converged")}};
  if (const Json& best = json.at("best"); !best.is_null()) {
    snapshot.best = {best.at("centroids"), cli::count_at(best, "iterations"), best.at("converged"),
                     best.at("inertia")};
  }
  const Json& fit = json.at("fingerprint");
  const std::size_t values = fit.at("k").get<std::size_t>() * fit.at("dims").get<std::size_t>();
  if (snapshot.current.centroids.size() != values || snapshot.start >= fit.at("n-init") ||
      (snapshot.start > 0) != snapshot.best.has_value() ||
      (snapshot.best && snapshot.best->centroids.size() != values)) {
    throw std::invalid_argument("its parts do not match");
  }
  return snapshot;
}

}  // namespace

template <Real T>
Json fingerprint(const cli::Job& job, const StoredProblem<T>& problem, const Options& options,
                 const Model& model) {
  constexpr std::array inits{"auto", "kmeans++", "kmeans-parallel", "random", "first"};
  return {{"k", options.k},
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
  try {
    const Json json = cli::read_json(path, text);
    for (const auto& entry : fingerprint.items()) {
      const Json& saved = json.at("fingerprint").at(entry.key());
      if (saved == entry.value()) continue;
      throw Error(
          fmt::format("{} is the checkpoint of another fit: it has {} {}, and this one has {}. Run "
                      "without --resume to start again.",
                      path, entry.key(), saved.dump(), entry.value().dump()));
    }
    return parse(json, std::move(model));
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
  const std::optional<State>& best = snapshot->best;
  const Json json = {{"fingerprint", fingerprint_},
                     {"start", snapshot->start},
                     {"converged", snapshot->current.converged},
                     {"best", best ? Json{{"iterations", best->iterations},
                                          {"converged", best->converged},
                                          {"inertia", best->inertia},
                                          {"centroids", best->centroids}}
                                   : Json()}};
  model_.centroids = std::move(snapshot->current.centroids);
  model_.iterations = snapshot->current.iterations;
  table::OutputFile file(path_);
  write_model(file, model_, json.dump());
  file.sync();
  file.commit();
  saved_ = true;
}

}  // namespace coexec::kmeans
