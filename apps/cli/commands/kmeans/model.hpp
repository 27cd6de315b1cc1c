// A fitted model and its file. The format is in docs/files.md.
#pragma once

#include <coexec/kmeans.hpp>
#include "apps/table/output_file.hpp"
#include "apps/table/scaling.hpp"

namespace coexec::kmeans {

struct Model {
  table::Precision precision = table::Precision::f32;
  Metric metric = Metric::euclidean;
  table::Expected source;
  std::optional<table::Scaling> scaling;
  std::vector<double> centroids;  ///< After scaling.
  std::size_t iterations = 0;
  double inertia = 0;
  Seen seen;
  /// The root mean square of the fitted rows' distances to their centroids, by weight. NaN if it
  /// is not known.
  double rms_distance = std::numeric_limits<double>::quiet_NaN();

  std::size_t dims() const { return source.columns.size(); }
  std::size_t k() const { return centroids.size() / dims(); }
  /// In the input's units.
  template <Real T>
  std::vector<T> plain_centroids() const {
    std::vector<T> values(centroids.begin(), centroids.end());
    return scaling ? scaling->restore(std::move(values)) : values;
  }
};

/// A checkpoint is a model with one more key, whose value is JSON text here. A file has the lowest
/// `version` whose readers understand it.
void write_model(table::OutputFile& file, const Model& model, const std::string& checkpoint = {},
                 int version = 1);
Model parse_model(const std::string& path, std::string_view text,
                  std::string* checkpoint = nullptr);
Model read_model(const std::string& path, std::string* checkpoint = nullptr);

}  // namespace coexec::kmeans
