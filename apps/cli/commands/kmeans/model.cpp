#include "apps/cli/commands/kmeans/model.hpp"

#include "apps/cli/common/json_reader.hpp"
#include "apps/kmeans/checks.hpp"

namespace coexec::kmeans {
namespace {

using cli::Json;

constexpr std::string_view format_name = "coexec-kmeans";
/// A change that an older reader would misread raises this. Every earlier version is still read.
constexpr int newest_version = 2;

void require(bool condition, const char* otherwise) {
  if (!condition) throw std::invalid_argument(otherwise);
}

bool choice(const Json& value, const char* yes, const char* no) {
  require(value == yes || value == no, "its precision or metric is unknown");
  return value == yes;
}

Model parse(const Json& json) {
  Model model;
  using table::Precision;
  model.precision = choice(json.at("precision"), "f64", "f32") ? Precision::f64 : Precision::f32;
  model.metric =
      choice(json.at("metric"), "cosine", "euclidean") ? Metric::cosine : Metric::euclidean;
  model.source.file_columns = cli::count_at(json, "file_columns");
  for (const Json& column : json.at("columns")) {
    const std::size_t number = cli::count_at(column, "number");
    require(number >= 1 && number <= model.source.file_columns,
            "a column's number is out of range");
    model.source.columns.push_back({column.at("name"), number, column.value("vector", false)});
  }
  require(model.dims() > 0 && json.at("dims") == model.dims(), "its columns do not match its dims");
  if (const Json& scaling = json.at("standardize"); !scaling.is_null()) {
    model.scaling = table::Scaling{{scaling.at("mean"), scaling.at("scale")}};
    require(model.scaling->means.size() == model.dims() &&
                model.scaling->scales.size() == model.dims() &&
                std::ranges::min(model.scaling->scales) > 0,
            "its scaling does not match its columns");
  }
  for (const Json& centroid : json.at("centroids")) {
    require(centroid.is_array() && centroid.size() == model.dims(),
            "a centroid has the wrong length");
    for (const Json& value : centroid) model.centroids.push_back(value);
  }
  require(model.k() > 0 && json.at("k") == model.k(), "its centroids do not match its k");
  const auto finite = [](const auto& values) {
    return std::ranges::all_of(values, [](auto value) { return std::isfinite(value); });
  };
  require(finite(model.plain_centroids<double>()) &&
              (model.precision == Precision::f64 ||
               finite(std::vector<float>(model.centroids.begin(), model.centroids.end()))),
          "its centroids are too large for its precision");
  model.iterations = cli::count_at(json, "iterations");
  model.inertia = json.at("inertia");
  if (json.contains("rms_distance")) {
    model.rms_distance = json["rms_distance"].get<double>();
    require(model.rms_distance >= 0, "its rms_distance is negative");
  }
  if (json.contains("seen")) {
    model.seen = {cli::count_at(json["seen"], "batches"), json["seen"].at("weights")};
    require(is_sound(model.seen, model.k()),
            "the weights that it has seen do not match its centroids");
  }
  return model;
}

Json parse_whole(const std::string& path, std::string_view text) {
  try {
    Json json = cli::read_json(path, text);
    if (json.at("format") == format_name) return json;
  } catch (const Json::exception&) {
    // It is cut short, or is some other file.
  }
  throw Error(path + " is not a whole model file from `coexec kmeans --model`");
}

}  // namespace

void write_model(table::OutputFile& file, const Model& model, const std::string& checkpoint,
                 int version) {
  Json columns = Json::array();
  for (const auto& [name, number, in_vector] : model.source.columns) {
    columns.push_back({{"name", name}, {"number", number}});
    if (in_vector) columns.back()["vector"] = true;
  }
  Json head = {{"format", format_name},
               {"version", version},
               {"precision", model.precision == table::Precision::f32 ? "f32" : "f64"},
               {"metric", model.metric == Metric::cosine ? "cosine" : "euclidean"},
               {"k", model.k()},
               {"dims", model.dims()},
               {"iterations", model.iterations},
               {"inertia", model.inertia},
               {"file_columns", model.source.file_columns},
               {"columns", std::move(columns)},
               {"standardize", model.scaling ? Json{{"mean", model.scaling->means},
                                                    {"scale", model.scaling->scales}}
                                             : Json()}};
  if (std::isfinite(model.rms_distance)) head["rms_distance"] = model.rms_distance;
  if (model.seen.batches > 0)
    head["seen"] = {{"batches", model.seen.batches}, {"weights", model.seen.weights}};
  // A key or a centroid to a line.
  file.write("{\n");
  for (const auto& entry : head.items()) {
    file.write("  \"" + entry.key() + "\": " + cli::to_text(entry.value(), -1) + ",\n");
  }
  if (!checkpoint.empty()) file.write("  \"checkpoint\": " + checkpoint + ",\n");
  file.write("  \"centroids\": [");
  const Rows<double> centroids{model.centroids.data(), model.k(), model.dims()};
  for (std::size_t row = 0; row < centroids.count; ++row) {
    file.write((row > 0 ? ",\n    " : "\n    ") + cli::to_text(centroids[row], -1));
  }
  file.write("\n  ]\n}\n");
}

Model read_model(const std::string& path, std::string* checkpoint) {
  return parse_model(path, table::open_source(path).bytes, checkpoint);
}

Model parse_model(const std::string& path, std::string_view text, std::string* checkpoint) {
  const Json json = parse_whole(path, text);
  try {
    require(json.at("version").is_number_unsigned() && json["version"] > 0, "it has no version");
    if (json["version"] > newest_version) {
      throw Error(path + " has format version " + json["version"].dump() +
                  ", which needs a newer coexec");
    }
    if (checkpoint != nullptr && json.contains("checkpoint"))
      *checkpoint = json["checkpoint"].dump();
    return parse(json);
  } catch (const Json::exception& error) {
    throw Error(path + " is a damaged model file: " + cli::reason_of(error));
  } catch (const std::invalid_argument& error) {
    throw Error(path + " is a damaged model file: " + error.what());
  }
}

}  // namespace coexec::kmeans
