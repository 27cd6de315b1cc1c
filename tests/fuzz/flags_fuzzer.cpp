// Feeds the command line, a word to a line, and runs it.
#include "tests/fuzz/commands.hpp"

namespace coexec::fuzz {
namespace {

/// The one that the first word names, or else all. Most of an input's time goes to describing them.
std::vector<std::shared_ptr<cli::Command>> commands_for(const std::vector<std::string>& words) {
  const std::map<std::string, std::shared_ptr<cli::Command>> by_name{
      {"kmeans", cli::kmeans_command()},     {"predict", cli::predict_command()},
      {"knn", cli::knn_command()},           {"outliers", cli::outliers_command()},
      {"sort", cli::sort_command()},         {"sweep", cli::sweep_command()},
      {"generate", cli::generate_command()}, {"devices", cli::devices_command()}};
  if (!words.empty() && by_name.contains(words[0])) return {by_name.at(words[0])};
  std::vector<std::shared_ptr<cli::Command>> all;
  for (const auto& [name, command] : by_name) all.push_back(command);
  return all;
}

}  // namespace

void run(std::string_view bytes) {
  // No word can hold a NUL, and with no slash every path stays in the fuzzer's folder.
  if (bytes.find_first_of(std::string_view("/\0", 2)) != std::string_view::npos) return;
  std::vector<std::string> words;
  while (!bytes.empty()) words.emplace_back(take_part(bytes, "\n"));
  write_file("a.csv", small_table);
  write_file("w.txt", "1\n0\n2\n0.5\n0\n1\n");
  write_file("m.json", R"({"format": "coexec-kmeans", "version": 1, "precision": "f32",
    "metric": "cosine", "k": 2, "dims": 1, "iterations": 1, "inertia": 0, "file_columns": 3,
    "columns": [{"name": "x", "number": 1}], "standardize": null, "centroids": [[1], [-2]]})");
  write_file("s.json", R"({"command": "knn", "input": "a.csv", "options": {"k": 1},
    "repeats": 1, "warmups": 0})");
  try {
    accepts([&] {
      const auto command = cli::parse(commands_for(words), words);
      if (is_quick(*command)) run_command(*command);
    });
  } catch (const cli::Answer& answer) {
    require(!answer.text.empty());
  }
}

}  // namespace coexec::fuzz
