// Feeds the reader of a sweep's config, and runs the sweep if it is small.
#include "apps/cli/common/json_reader.hpp"
#include "apps/cli/sweep/config.hpp"
#include "tests/fuzz/commands.hpp"

namespace coexec::fuzz {
namespace {

/// With no slash every path stays in the fuzzer's folder, and a small grid is soon checked.
bool is_tame(std::string_view bytes) {
  constexpr std::size_t most_points = 12;
  try {
    const cli::Json json = cli::read_json("config", bytes);
    if (cli::to_text(json).find('/') != std::string::npos) return false;
    double points = 1;
    for (const cli::Json& values : json.at("sweep")) points *= static_cast<double>(values.size());
    return points <= most_points || points > sweep::most_settings;
  } catch (const std::exception&) {
    return true;  // It has no grid, or will be refused.
  }
}

bool is_small(const sweep::Config& config) {
  return config.repeats + config.warmups <= 4 &&
         std::ranges::all_of(config.settings, [](const sweep::Setting& setting) {
           const auto& shape = setting.generated;
           return is_quick(*setting.command) &&
                  (!shape || (shape->rows <= 200 && shape->dims <= 40));
         });
}

}  // namespace

void run(std::string_view bytes) {
  if (!is_tame(bytes)) return;
  write_file("a.csv", small_table);
  static const auto command = cli::parse({cli::sweep_command()}, {"sweep", "c.json", "--out", "."});
  accepts([&] {
    if (is_small(sweep::read_config(write_file("c.json", bytes), *command)))
      require(run_command(*command)["complete"]);
  });
}

}  // namespace coexec::fuzz
