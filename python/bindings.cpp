// coexec._core: arrays in, arrays out. coexec's Python files check and convert the arguments.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <future>

#include <coexec/kmeans.hpp>
#include <coexec/knn.hpp>
#include <coexec/outliers.hpp>
#include <coexec/sort.hpp>

#include "apps/common/pass_list.hpp"
#include "apps/common/points.hpp"
#include "apps/kmeans/context.hpp"
#include "apps/kmeans/unit_centroids.hpp"
#include "apps/knn/radius.hpp"
#include "python/model.hpp"

namespace coexec {
namespace {

namespace nb = nanobind;

template <class T, std::size_t dims>
using In = nb::ndarray<const T, nb::ndim<dims>, nb::c_contig, nb::device::cpu>;

template <class T>
Rows<T> rows_of(const In<T, 2>& array) {
  return {array.data(), array.shape(0), array.shape(1)};
}

/// NumPy's float16 comes as its bits.
template <Real T, class Stored>
StoredRows<T> stored_rows_of(const In<Stored, 2>& array) {
  return {array.data(), array.shape(0), array.shape(1),
          Real<Stored> ? Storage::native : Storage::float16};
}

template <class T>
std::span<const T> values_of(const In<T, 1>& array) {
  return {array.data(), array.size()};
}

/// The array keeps `owner`, and no copy is made.
template <class Owner>
nb::object to_numpy(Owner owner, std::initializer_list<std::size_t> shape) {
  auto* kept = new Owner(std::move(owner));
  const nb::capsule capsule(kept, [](void* ended) noexcept { delete static_cast<Owner*>(ended); });
  return nb::cast(
      nb::ndarray<nb::numpy, std::ranges::range_value_t<Owner>>(kept->data(), shape, capsule));
}

/// A runtime, which keeps its devices open and its kernels built. One call at a time may use it.
class Engine {
 public:
  Engine(std::string device, const std::string& policy, double percent, unsigned threads)
      : runtime_({.split = policy == "auto"    ? Split::automatic()
                           : policy == "queue" ? Split::queue()
                                               : Split::fixed(percent),
                  .device = std::move(device),
                  .threads = threads,
                  .log = [this](Severity /*severity*/,
                                std::string_view text) { notices.emplace_back(text); },
                  .on_pass = [this](const PassStats& pass) { keep_pass(passes, pass); }}) {}

  /// Without the GIL. A long job runs on another thread, so that this one can hear Ctrl-C.
  auto run(double work, const auto& job) {
    constexpr double quick = 1e7;
    const nb::gil_scoped_release release;
    if (work < quick) return job(runtime_);
    auto result = std::async(std::launch::async, job, std::cref(runtime_));
    while (result.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
      const nb::gil_scoped_acquire acquire;
      if (PyErr_CheckSignals() == 0) continue;
      runtime_.cancel();
      throw nb::python_error();
    }
    return result.get();
  }

  std::vector<std::string> notices;
  std::vector<PassStats> passes;

 private:
  Runtime runtime_;
};

double work_of(std::size_t values, std::size_t times) {
  return static_cast<double>(values) * static_cast<double>(times);
}

using Movements = std::vector<std::pair<std::size_t, double>>;

/// What an estimator's parameters come to.
struct FitSettings : kmeans::Options, kmeans::BatchChoices {};

template <Real T>
nb::tuple to_python(kmeans::Result<T> fit, std::size_t dims, const Movements& movements) {
  const std::size_t k = fit.centroids.size() / dims;
  const std::size_t weights = fit.seen.weights.size();
  return nb::make_tuple(to_numpy(std::move(fit.centroids), {k, dims}),
                        to_numpy(fit.labels, {fit.labels.size()}), fit.inertia, fit.iterations,
                        movements, fit.seen.batches,
                        to_numpy(std::move(fit.seen.weights), {weights}));
}

template <Real T, class Stored>
nb::tuple fit(Engine& engine, In<Stored, 2> rows, In<T, 1> weights, In<T, 2> start,
              FitSettings settings) {
  Movements movements;
  settings.on_iteration = [&](const kmeans::Progress& progress) {
    movements.emplace_back(progress.iteration, progress.movement);
  };
  const kmeans::StoredProblem<T> problem{stored_rows_of<T>(rows), values_of(weights),
                                         rows_of(start)};
  kmeans::Result<T> result;
  const double work = work_of(rows.size() * settings.k, settings.starts * settings.max_iterations);
  engine.run(work, [&](const Runtime& runtime) {
    const auto take = [&](kmeans::Result<T> only) { result = std::move(only); };
    kmeans::fit_each<T>(runtime, problem, settings, {&settings.k, 1}, take, {.batches = settings});
  });
  return to_python(std::move(result), rows.shape(1), movements);
}

/// With no `batches`, the centroids are a start, if there are any.
template <Real T, class Stored>
nb::tuple partial_fit(Engine& engine, In<Stored, 2> rows, In<T, 1> weights, In<T, 2> centroids,
                      std::size_t batches, In<double, 1> seen, const FitSettings& settings) {
  const kmeans::StoredProblem<T> problem{stored_rows_of<T>(rows), values_of(weights),
                                         rows_of(centroids)};
  kmeans::Result<T> model;
  model.seen = {batches, {seen.data(), seen.data() + seen.size()}};
  if (batches > 0) model.centroids.assign(centroids.data(), centroids.data() + centroids.size());
  // A batch is soon done, and starting a thread would be much of it.
  engine.run(work_of(rows.size(), settings.k) / 1024, [&](const Runtime& runtime) {
    kmeans::partial_fit<T>(runtime, problem, settings, model, settings);
  });
  return to_python(std::move(model), rows.shape(1), {});
}

template <Real T, class Stored>
nb::tuple predict(Engine& engine, In<Stored, 2> rows, In<T, 1> weights, In<T, 2> centroids,
                  Metric metric) {
  const kmeans::StoredProblem<T> problem{stored_rows_of<T>(rows), values_of(weights),
                                         rows_of(centroids)};
  const auto result =
      engine.run(work_of(rows.size(), centroids.shape(0)), [&](const Runtime& runtime) {
        return kmeans::predict(runtime, problem, {.metric = metric}, alone());
      });
  return nb::make_tuple(to_numpy(result.labels, {rows.shape(0)}), result.inertia);
}

template <Real T>
nb::object transform(Engine& engine, In<T, 2> rows, In<T, 2> centroids, Metric metric) {
  const auto job = [&](const Runtime& runtime) {
    std::vector<T> unit;
    return all_distances(runtime, rows_of(rows),
                         kmeans::unit_centroids(rows_of(centroids), metric, unit), metric);
  };
  return to_numpy(engine.run(work_of(rows.size(), centroids.shape(0)), job),
                  {rows.shape(0), centroids.shape(0)});
}

template <Real T>
nb::tuple neighbours(Engine& engine, In<T, 2> base, In<T, 2> queries, bool self, std::size_t k,
                     Metric metric) {
  const auto found =
      engine.run(work_of(base.size(), queries.shape(0)), [&](const Runtime& runtime) {
        return self ? knn::search(runtime, rows_of(base), {k, metric})
                    : knn::search(runtime, rows_of(base), rows_of(queries), {k, metric});
      });
  return nb::make_tuple(to_numpy(found.indices, {queries.shape(0), k}),
                        to_numpy(found.distances, {queries.shape(0), k}));
}

/// How many matches each query has, and then all their rows and distances.
template <Real T>
nb::tuple within(Engine& engine, In<T, 2> base, In<T, 2> queries, bool self, double radius,
                 Metric metric) {
  std::vector<std::int64_t> counts(queries.shape(0));
  std::vector<std::int64_t> rows;
  std::vector<T> distances;
  const auto take = [&](std::size_t query, std::span<const Neighbour<T>> matches) {
    counts[query] = std::ssize(matches);
    for (const Neighbour<T> match : matches) {
      rows.push_back(match.row);
      distances.push_back(std::sqrt(match.distance));
    }
  };
  engine.run(work_of(base.size(), queries.shape(0)), [&](const Runtime& runtime) {
    knn::search_radius<T>(runtime, rows_of(base),
                          self ? std::nullopt : std::optional(rows_of(queries)), {radius, metric},
                          take);
  });
  const std::size_t pairs = rows.size();
  return nb::make_tuple(to_numpy(std::move(counts), {queries.shape(0)}),
                        to_numpy(std::move(rows), {pairs}),
                        to_numpy(std::move(distances), {pairs}));
}

template <Real T>
auto find_outliers(Engine& engine, In<T, 2> rows, std::size_t k, std::size_t top, bool mean,
                   Metric metric) {
  const outliers::Options options{.k = k,
                                  .top = top,
                                  .score = mean ? outliers::Score::mean : outliers::Score::kth,
                                  .metric = metric};
  const auto result = engine.run(work_of(rows.size(), rows.shape(0)), [&](const Runtime& runtime) {
    return outliers::find(runtime, rows_of(rows), options);
  });
  std::pair<std::vector<std::size_t>, std::vector<double>> lists;
  for (const auto [row, score] : result.outliers) {
    lists.first.push_back(row);
    lists.second.push_back(score);
  }
  return lists;
}

template <sort::Sortable T, bool indices>
nb::object sorted(Engine& engine, In<T, 1> values, bool descending) {
  const SharedArray<std::conditional_t<indices, std::int64_t, T>> out(values.size());
  engine.run(work_of(values.size(), 20), [&](const Runtime& runtime) {
    if constexpr (indices) {
      sort::indices<T>(runtime, values_of(values), out, {descending});
    } else {
      sort::values<T>(runtime, values_of(values), out, {descending});
    }
  });
  return to_numpy(out, {values.size()});
}

template <class T>
void add_jobs(nb::class_<Engine>& engine) {
  engine.def("sort", sorted<T, false>).def("argsort", sorted<T, true>);
  if constexpr (Real<T>) {
    engine.def("fit", fit<T, T>)
        .def("partial_fit", partial_fit<T, T>)
        .def("partial_fit", partial_fit<T, std::uint16_t>)
        .def("predict", predict<T, T>)
        .def("predict", predict<T, std::uint16_t>)
        .def("within", within<T>)
        .def("transform", transform<T>)
        .def("knn", neighbours<T>)
        .def("outliers", find_outliers<T>);
  }
}

nb::list take_passes(Engine& engine) {
  nb::list all;
  for (const PassStats& pass : std::exchange(engine.passes, {})) {
    nb::dict entry;
    entry["loop"] = pass.loop;
    entry["seconds"] = pass.seconds;
    entry["startup_seconds"] = pass.startup_seconds;
    entry["planned_share"] = pass.planned_share;
    entry["device_share"] = pass.device_share;
    all.append(entry);
  }
  return all;
}

nb::list list_devices() {
  std::vector<DeviceInfo> found;
  {
    const nb::gil_scoped_release release;
    found = devices();
  }
  nb::list all;
  for (const DeviceInfo& device : found) {
    constexpr std::array types{"GPU", "accelerator", "CPU"};
    all.append(nb::make_tuple(device.name, types.at(static_cast<std::size_t>(device.type)),
                              device.platform, device.compute_units, device.global_memory,
                              device.doubles));
  }
  return all;
}

}  // namespace
}  // namespace coexec

NB_MODULE(_core, module) {
  using namespace coexec;
  // NOLINTNEXTLINE(bugprone-throw-keyword-missing,bugprone-unused-raii)
  nb::exception<Error>(module, "Error", PyExc_ValueError);
  nb::enum_<Metric>(module, "Metric")
      .value("euclidean", Metric::euclidean)
      .value("cosine", Metric::cosine);
  using kmeans::Init;
  nb::enum_<Init>(module, "Init")
      .value("automatic", Init::automatic)
      .value("plus_plus", Init::plus_plus)
      .value("parallel", Init::parallel)
      .value("random", Init::random)
      .value("first", Init::first);

  nb::class_<FitSettings>(module, "FitSettings")
      .def(nb::init())
      .def_rw("k", &FitSettings::k)
      .def_rw("init", &FitSettings::init)
      .def_rw("seed", &FitSettings::seed)
      .def_rw("starts", &FitSettings::starts)
      .def_rw("max_iterations", &FitSettings::max_iterations)
      .def_rw("tolerance", &FitSettings::tolerance)
      .def_rw("iterations", &FitSettings::iterations)
      .def_rw("metric", &FitSettings::metric)
      .def_rw("refine", &FitSettings::refine)
      .def_rw("hierarchical", &FitSettings::hierarchical)
      .def_rw("max_size", &FitSettings::max_size)
      .def_rw("batch", &FitSettings::batch)
      .def_rw("seeding_rows", &FitSettings::seeding_rows)
      .def_rw("replaces_starved", &FitSettings::replaces_starved)
      .def_rw("labels", &FitSettings::labels);

  nb::class_<Engine> engine(module, "Engine");
  engine.def(nb::init<std::string, const std::string&, double, unsigned>())
      .def("take_notices", [](Engine& self) { return std::exchange(self.notices, {}); })
      .def("take_passes", take_passes);
  [&]<class... T>(T... /*types*/) { (add_jobs<T>(engine), ...); }(
      0.0F, 0.0, std::int32_t{}, std::uint32_t{}, std::int64_t{}, std::uint64_t{});
  engine.def("fit", fit<float, std::uint16_t>);
  bind_models(module);
  module.def("devices", list_devices);
  module.attr("version") = COEXEC_VERSION;
}
