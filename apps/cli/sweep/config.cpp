#include "apps/cli/sweep/config.hpp"

#include <fmt/core.h>

#include "apps/cli/common/json_reader.hpp"

namespace coexec::sweep {
namespace {

using Names = std::initializer_list<std::string_view>;

bool among(std::string_view key, Names names) { return std::ranges::count(names, key) > 0; }

void require_keys(const Json& object, const std::string& what, Names known) {
  if (!object.is_object()) throw Error(what + " must be an object");
  for (const auto& entry : object.items()) {
    if (among(entry.key(), known)) continue;
    std::string list;
    for (const std::string_view name : known) list.append(list.empty() ? "" : ", ").append(name);
    throw Error(
        fmt::format("{} has an unknown key \"{}\". The keys are {}.", what, entry.key(), list));
  }
}

std::uint64_t count_of(const Json& object, const std::string& key, std::uint64_t least,
                       std::optional<std::uint64_t> usual = {}) {
  if (!object.contains(key) && usual) return *usual;
  if (!object.contains(key)) throw Error("\"" + key + "\" is missing");
  const std::string word = word_for(object[key]);
  if (const std::string wrong = cli::whole_number(least)(word); !wrong.empty())
    throw Error(fmt::format("\"{}\": {}", key, wrong));
  return static_cast<std::uint64_t>(std::strtold(word.c_str(), nullptr));
}

/// Null for one that cannot be swept.
std::shared_ptr<cli::JobCommand> job_command(const std::string& name) {
  return name == "kmeans"     ? cli::kmeans_command()
         : name == "knn"      ? cli::knn_command()
         : name == "outliers" ? cli::outliers_command()
         : name == "sort"     ? cli::sort_command()
                              : nullptr;
}

std::string flag_name(std::string key) {
  std::ranges::replace(key, '_', '-');
  return key;
}

void add_flag(const CLI::App& command, std::vector<std::string>& words, const std::string& key,
              const Json& value, const char* section) {
  const std::string name = flag_name(key);
  const std::string flag = (name.size() == 1 ? "-" : "--") + name;
  const CLI::Option* option = command.get_option_no_throw(flag);
  if (option == nullptr || option == command.get_help_ptr())
    throw Error(fmt::format("\"{}\" has an unknown key \"{}\"", section, key));
  if (among(name, {"centroids", "labels", "model", "annotate", "report", "trace", "json", "output",
                   "representatives", "pairs", "groups", "indices", "distances", "predictions",
                   "checkpoint"})) {
    throw Error(fmt::format("\"{}\" is an output, and a sweep's runs write none", key));
  }
  const bool takes_value = option->get_expected_min() > 0;
  if (takes_value ? !value.is_string() && !value.is_number() : !value.is_boolean()) {
    throw Error(fmt::format("\"{}\" must be {}", key,
                            takes_value ? "a number or a string" : "true or false"));
  }
  if (!takes_value && !value.get<bool>()) return;
  words.push_back(flag);
  if (takes_value) words.push_back(word_for(value));
}

Setting make_setting(const Json& config, const Json& swept, const std::string& path,
                     const cli::Command& sweep) {
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  const Json& input = config.at("input");
  Setting setting{swept, job_command(config["command"])};
  CLI::App app;
  const CLI::App& flags = *setting.command->describe(app);
  Json shape = input.is_object() ? input.at("generate") : Json();
  std::vector<std::string> words{word_for(config["command"]), "-"};

  Json fixed = config.value("options", Json::object());
  for (const auto& entry : fixed.items()) {
    if (!swept.contains(entry.key())) add_flag(flags, words, entry.key(), entry.value(), "options");
  }
  for (const auto& entry : swept.items()) {
    if (!among(entry.key(), {"rows", "dims"})) {
      add_flag(flags, words, entry.key(), entry.value(), "sweep");
    } else if (shape.is_null()) {
      throw Error("\"" + entry.key() + "\" can be swept only for a generated input");
    } else {
      shape[entry.key()] = entry.value();
    }
  }
  for (const auto& [name, word] : sweep.given) {
    for (const auto& entry : swept.items()) {
      if (flag_name(entry.key()) == name)
        throw Error("it sweeps \"" + name + "\", so --" + name + " cannot be given");
    }
    if (!among(name, {"out", "json"})) words.push_back(word);
  }
  // These take words too: a column, or a method.
  for (std::size_t i = 0; i + 1 < words.size(); ++i) {
    const bool file = among(words[i], {"--weights", "--init"}) &&
                      std::filesystem::is_regular_file(folder / words[i + 1]);
    if (file) words[i + 1] = folder / words[i + 1];
  }
  cli::parse({setting.command}, std::move(words))->json = true;
  cli::JobOptions& options = setting.command->options;
  // So that start-up is timed apart from the passes, whatever the policy.
  options.runtime.wait_for_devices = true;

  if (shape.is_null()) {
    options.input = folder / input.get<std::string>();
  } else if (!options.read.columns.empty() || !options.read.ignore.empty()) {
    throw Error("columns cannot be chosen from a generated input: set its \"dims\"");
  } else {
    setting.generated = {count_of(shape, "rows", 1), count_of(shape, "dims", 1),
                         count_of(shape, "blobs", 0, cli::Generated().blobs),
                         count_of(shape, "seed", 0, 0)};
  }
  return setting;
}

/// A path, a flag or a message would end at one.
void refuse_nul(const Json& json) {
  for (const auto& entry : json.items()) {
    const Json& value = entry.value();
    if (value.is_structured()) refuse_nul(value);
    for (const std::string& text : {entry.key(), value.is_string() ? word_for(value) : ""}) {
      if (text.find('\0') != std::string::npos)
        throw Error(cli::to_text(text) + " has a NUL character. Remove it.");
    }
  }
}

void check_shape(const Json& config) {
  refuse_nul(config);
  require_keys(config, "the config",
               {"title", "command", "input", "options", "sweep", "repeats", "warmups"});
  if (!job_command(word_for(config.value("command", Json())))) {
    throw Error(R"("command" must be "kmeans", "knn", "outliers" or "sort")");
  }
  const Json input = config.value("input", Json());
  if (input.is_object()) require_keys(input, "\"input\"", {"generate"});
  if (input.contains("generate")) {
    require_keys(input["generate"], "\"generate\"", {"rows", "dims", "blobs", "seed"});
  } else if (!input.is_string()) {
    throw Error(R"("input" must be a path, or {"generate": {"rows": N, "dims": D}})");
  }
  for (const std::string key : {"options", "sweep"}) {
    if (!config.value(key, Json::object()).is_object())
      throw Error("\"" + key + "\" must be an object");
  }
}

Config expand(const Json& json, const std::string& path, const cli::Command& sweep) {
  check_shape(json);
  Config config{word_for(json.value("title", Json("Sweep of " + path))), {}, json};
  for (const auto& [name, word] : sweep.given) {
    if (!among(name, {"out", "json"})) config.flags += " " + word;
  }
  config.repeats = count_of(json, "repeats", 1, config.repeats);
  config.warmups = count_of(json, "warmups", 0, config.warmups);

  std::vector<Json> grid{Json::object()};
  const Json swept = json.value("sweep", Json::object());
  for (const auto& entry : swept.items()) {
    const Json& values = entry.value();
    if (!values.is_array() || values.empty()) {
      throw Error("\"" + entry.key() + "\" must be swept over a list of values");
    }
    if (grid.size() * values.size() > most_settings) {
      throw Error(fmt::format("the grid has more than the limit of {} points", most_settings));
    }
    config.keys.push_back(entry.key());
    std::vector<Json> wider;
    for (const Json& point : grid) {
      for (const Json& value : values) wider.emplace_back(point)[entry.key()] = value;
    }
    grid = std::move(wider);
  }
  for (const Json& point : grid) config.settings.push_back(make_setting(json, point, path, sweep));
  return config;
}

}  // namespace

bool only_schedules(const std::string& key) {
  return among(flag_name(key),
               {"split", "device", "threads", "chunk", "kernel", "memory", "device-memory",
                "host-memory", "no-prune", "piece-size", "piece-sort"});
}

std::string word_for(const Json& value) {
  return value.is_string() ? value.get<std::string>() : cli::to_text(value, -1);
}

Config read_config(const std::string& path, const cli::Command& sweep) {
  const table::Source source = table::open_source(path);
  try {
    const Json json = cli::read_json(source.name, source.bytes);
    try {
      return expand(json, path, sweep);
    } catch (const Error& error) {
      throw Error(source.name + ": " + error.what());
    }
  } catch (const Json::exception& error) {
    throw Error(source.name + ": " + cli::reason_of(error));
  }
}

}  // namespace coexec::sweep
