// `coexec devices`.
#include <fmt/core.h>

#include "apps/cli/commands/commands.hpp"
#include "apps/cli/commands/device_check.hpp"
#include "apps/cli/common/console.hpp"
#include "kernels/distance/distance.hpp"

namespace coexec::cli {
namespace {

class DevicesCommand final : public Command {
  CLI::App* describe(CLI::App& app) override {
    CLI::App& command = *app.add_subcommand("devices", "List the OpenCL devices");
    const Flags flags(command, "Options");
    CLI::Option* check =
        flags.toggle("--check", "Check arithmetic and kernels against the CPU, for a bug report",
                     [this] { check_ = true; });
    flags
        .count("--device", "The one to check (default: the GPUs in use, or else all)", only_,
               whole_number(0))
        ->needs(check);
    add_json_flag(flags);
    return command.footer("Example:\n  coexec devices --check");
  }
  Outcome run(const World& world) override;

  bool check_ = false;
  std::optional<std::size_t> only_;
};

/// Adds a device's checks to its report and to the summary. Returns whether it passed them all.
bool add_checks(const std::vector<Finding>& findings, Json& report, std::string& summary) {
  for (const auto& [operation, sound, detail] : findings) {
    summary +=
        fmt::format("   {:<8}{:<42}{}\n", sound ? "ok" : "FAILED", operation, printable(detail));
    report["checks"].push_back({{"name", operation}, {"passed", sound}, {"detail", detail}});
  }
  return std::ranges::all_of(findings, &Finding::sound);
}

Outcome DevicesCommand::run(const World& /*world*/) {
  constexpr std::array types{"GPU", "accelerator", "CPU"};
  Json list = Json::array();
  std::string summary = fmt::format("CPU: {} threads\n", Runtime({.device = "none"}).workers());
  if (check_) summary.insert(0, fmt::format("coexec {}, {}\n", COEXEC_VERSION, instruction_set()));
  bool sound = true;
  const std::vector<DeviceInfo> all = devices();
  if (only_ >= all.size()) throw Error(fmt::format("there is no device {}", *only_));
  const bool any_in_use = std::ranges::count(all, "", &DeviceInfo::passed_over) > 0;
  for (const DeviceInfo& device : all) {
    const std::size_t index = list.size();
    const char* type = types.at(static_cast<std::size_t>(device.type));
    summary += fmt::format("{}: {} ({}; {}, driver {})\n   {} compute units, {} MiB, {}{}{}{}\n",
                           index, device.name, type, device.platform, device.driver,
                           device.compute_units, device.global_memory >> 20,
                           device.unified_memory ? "shared with the host" : "its own",
                           device.fine_grained_svm ? ", fine-grained SVM" : "",
                           device.doubles ? ", float64" : ", no float64",
                           device.passed_over.empty() ? "" : "; " + device.passed_over);
    list.push_back({{"index", index},
                    {"name", device.name},
                    {"type", type},
                    {"platform", device.platform},
                    {"driver", device.driver},
                    {"compute_units", device.compute_units},
                    {"memory", device.global_memory},
                    {"unified_memory", device.unified_memory},
                    {"fine_grained_svm", device.fine_grained_svm},
                    {"float64", device.doubles},
                    {"passed_over", device.passed_over}});
    if (check_ && (only_ ? only_ == index : device.passed_over.empty() || !any_in_use))
      sound &= add_checks(check_device(index, device), list.back(), summary);
  }
  if (list.empty()) summary += "No OpenCL device was found, so everything runs on the CPU.\n";
  Outcome outcome{{{"devices", std::move(list)}}, summary};
  if (sound) return outcome;
  print(json ? to_text(outcome.report) + '\n' : summary);
  throw Error("a device failed a check. Please send this report to coexec's maintainers.");
}

}  // namespace

std::shared_ptr<Command> devices_command() { return std::make_shared<DevicesCommand>(); }

}  // namespace coexec::cli
