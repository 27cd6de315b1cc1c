// Feeds the readers of models and checkpoints, and then predicts or goes on with the fit. The input
// is a choice of command, a table, and the JSON.
#include "tests/fuzz/commands.hpp"

namespace coexec::fuzz {
namespace {

/// seeds.py has these flags in its fingerprints.
std::shared_ptr<cli::Command> resuming(const std::string& metric, const std::string& precision) {
  return cli::parse({cli::kmeans_command()},
                    {"kmeans", "a.csv", "-k2", "--n-init=2", "--max-iter=5", "--metric=" + metric,
                     "--precision=" + precision, "--checkpoint=m.json", "--resume", "--threads=1"});
}

}  // namespace

void run(std::string_view bytes) {
  static const std::array commands{
      resuming("euclidean", "f32"), resuming("cosine", "f64"),
      cli::parse({cli::predict_command()}, {"predict", "m.json", "a.csv", "--threads=1"})};
  cli::Command& command = *commands.at(take_choice(bytes) % commands.size());
  write_file("a.csv", take_part(bytes));
  write_file("m.json", bytes);
  accepts([&] {
    const cli::Json report = run_command(command);
    const std::vector<std::size_t> sizes = report["sizes"];
    require(std::reduce(sizes.begin(), sizes.end()) == report["rows"]);
    require(report["inertia"] >= 0 && std::isfinite(report["inertia"].get<double>()));
  });
}

}  // namespace coexec::fuzz
