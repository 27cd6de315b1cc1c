// Feeds the readers of models and checkpoints, and then predicts or goes on with the fit. The input
// is a choice of command, a table, and the JSON.
#include "tests/fuzz/commands.hpp"

namespace coexec::fuzz {

void run(std::string_view bytes) {
  const unsigned choice = take_choice(bytes) % 3;
  write_file("a.csv", take_part(bytes));
  write_file("m.json", bytes);
  // seeds.py has these flags in its fingerprints.
  std::vector<std::string> words{"kmeans",     "a.csv", "-k",           "2",      "--n-init", "2",
                                 "--max-iter", "5",     "--checkpoint", "m.json", "--resume"};
  if (choice == 1) words.insert(words.end(), {"--metric", "cosine", "--precision", "f64"});
  if (choice == 2) words = {"predict", "m.json", "a.csv"};
  words.insert(words.end(), {"--threads", "1"});
  accepts([&] {
    const cli::Json report = run_command(
        *cli::parse({choice == 2 ? cli::predict_command() : cli::kmeans_command()}, words));
    const std::vector<std::size_t> sizes = report["sizes"];
    require(std::reduce(sizes.begin(), sizes.end()) == report["rows"]);
    require(report["inertia"] >= 0 && std::isfinite(report["inertia"].get<double>()));
  });
}

}  // namespace coexec::fuzz
