// `coexec devices`.
#include <fmt/core.h>

#include "apps/cli/commands/commands.hpp"

namespace coexec::cli {
namespace {

class DevicesCommand final : public Command {
  CLI::App* describe(CLI::App& app) override {
    CLI::App& command = *app.add_subcommand("devices", "List the OpenCL devices");
    add_json_flag({command, "Options"});
    return command.footer("Example:\n  coexec devices --json");
  }
  Outcome run(const World& world) override;
};

Outcome DevicesCommand::run(const World& /*world*/) {
  constexpr std::array types{"GPU", "accelerator", "CPU"};
  Json list = Json::array();
  std::string summary = fmt::format("CPU: {} threads\n", Runtime({.device = "none"}).workers());
  for (const DeviceInfo& device : devices()) {
    const char* type = types.at(static_cast<std::size_t>(device.type));
    summary += fmt::format("{}: {} ({}; {}, driver {})\n   {} compute units, {} MiB, {}{}{}{}\n",
                           list.size(), device.name, type, device.platform, device.driver,
                           device.compute_units, device.global_memory >> 20,
                           device.unified_memory ? "shared with the host" : "its own",
                           device.fine_grained_svm ? ", fine-grained SVM" : "",
                           device.doubles ? ", float64" : ", no float64",
                           device.type == DeviceInfo::Type::cpu ? "; used only when named" : "");
    list.push_back({{"index", list.size()},
                    {"name", device.name},
                    {"type", type},
                    {"platform", device.platform},
                    {"driver", device.driver},
                    {"compute_units", device.compute_units},
                    {"memory", device.global_memory},
                    {"unified_memory", device.unified_memory},
                    {"fine_grained_svm", device.fine_grained_svm},
                    {"float64", device.doubles}});
  }
  if (list.empty()) summary += "No OpenCL device was found, so everything runs on the CPU.\n";
  return {{{"devices", std::move(list)}}, summary};
}

}  // namespace

std::shared_ptr<Command> devices_command() { return std::make_shared<DevicesCommand>(); }

}  // namespace coexec::cli
