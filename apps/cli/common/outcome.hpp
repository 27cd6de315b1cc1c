// What a command has to say.
#pragma once

#include <functional>

#include <nlohmann/json.hpp>

namespace coexec::cli {

using Json = nlohmann::ordered_json;

/// Valid JSON, whatever bytes its strings hold.
inline std::string to_text(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

struct Outcome {
  Json report;
  std::string summary;
  /// A hash of the results, for sweeps. It is not worked out unless asked for.
  std::function<std::size_t()> digest;
};

}  // namespace coexec::cli
