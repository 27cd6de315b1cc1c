#include "python/model.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "apps/cli/commands/kmeans/model.hpp"

namespace coexec {
namespace {

using ColumnList = std::vector<std::tuple<std::string, std::size_t, bool>>;
using Centroids = nanobind::ndarray<const double, nanobind::ndim<2>, nanobind::c_contig>;

void save_model(const std::filesystem::path& path, const Centroids& centroids, bool doubles,
                Metric metric, std::size_t iterations, double inertia, const ColumnList& columns,
                std::size_t file_columns, const std::vector<double>& means,
                const std::vector<double>& scales, std::size_t batches,
                const std::vector<double>& weights, double rms_distance) {
  kmeans::Model model{.precision = doubles ? table::Precision::f64 : table::Precision::f32,
                      .metric = metric,
                      .source = {.file_columns = file_columns},
                      .centroids = {centroids.data(), centroids.data() + centroids.size()},
                      .iterations = iterations,
                      .inertia = inertia,
                      .seen = {batches, weights},
                      .rms_distance = rms_distance};
  for (const auto& [name, number, in_vector] : columns)
    model.source.columns.push_back({name, number, in_vector});
  if (!means.empty()) model.scaling = table::Scaling{{means, scales}};
  table::OutputFile file(path);
  kmeans::write_model(file, model);
  file.commit();
}

/// What save_model() takes after the path.
nanobind::tuple parse_model(const std::string& name, const nanobind::bytes& text) {
  kmeans::Model model = kmeans::parse_model(name, {text.c_str(), text.size()});
  ColumnList columns;
  for (const auto& [column, number, in_vector] : model.source.columns)
    columns.emplace_back(column, number, in_vector);
  const table::Scaling scaling = model.scaling.value_or(table::Scaling());
  auto centroids =
      nanobind::ndarray<nanobind::numpy, double>(model.centroids.data(), {model.k(), model.dims()});
  return nanobind::make_tuple(centroids.cast(), model.precision == table::Precision::f64,
                              model.metric, model.iterations, model.inertia, columns,
                              model.source.file_columns, scaling.means, scaling.scales,
                              model.seen.batches, model.seen.weights, model.rms_distance);
}

}  // namespace

void bind_models(nanobind::module_& module) {
  module.def("save_model", save_model).def("parse_model", parse_model);
}

}  // namespace coexec
