#include "apps/cli/job.hpp"

#include <fstream>

#include <fmt/core.h>

#include "apps/cli/console.hpp"
#include "apps/table/columns.hpp"

namespace coexec::cli {
namespace {

/// In bytes, mapped files included. getrusage() would count the parent's from before the exec.
std::size_t peak_memory() {
  std::ifstream status("/proc/self/status");
  std::size_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kibibytes;
  }
  return 1024 * kibibytes;
}

}  // namespace

std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Job::Job(const Arguments& arguments, bool quiet)
    : quiet_(quiet), trace_(arguments.trace), runtime_(listening(arguments.runtime)) {
  enter(Phase::load);
  opening_seconds_ = seconds(Phase::run);
}

Options Job::listening(Options options) {
  options.log = [this](Severity severity, std::string_view message) {
    if (!quiet_) say(severity, message);
  };
  options.on_pass = [this](const PassStats& pass) {
    passes_.push_back(pass);
    if (!quiet_ && pass.loop == "seed") show_progress("choosing the first centroids");
  };
  return options;
}

void Job::enter(Phase phase) {
  const auto now = std::chrono::steady_clock::now();
  seconds_.at(static_cast<std::size_t>(phase_)) +=
      std::chrono::duration<double>(now - since_).count();
  since_ = now;
  phase_ = phase;
}

Outcome Job::finish(const table::Table& table, std::string type) {
  if (!trace_.empty()) write_trace(outputs_.open(trace_), passes_);
  outputs_.commit();
  enter(Phase::write);

  Json passes = Json::array();
  std::vector<SideStats> sides(1);
  double items = 0;
  double startup = opening_seconds_;
  for (const PassStats& pass : passes_) {
    passes.push_back({{"loop", pass.loop},
                      {"start", pass.start},
                      {"seconds", pass.seconds},
                      {"device_share", pass.device_share},
                      {"planned_share", pass.planned_share}});
    sides.resize(std::max(sides.size(), pass.sides.size()));
    startup += pass.startup_seconds;
    items += static_cast<double>(pass.items);
    for (std::size_t side = 0; side < pass.sides.size(); ++side) {
      sides[side].name = pass.sides[side].name;
      sides[side].items += pass.sides[side].items;
    }
  }
  const unsigned threads = runtime_.workers();
  Json devices = Json::array();
  std::string where = fmt::format("the CPU ({} thread{})", threads, threads == 1 ? "" : "s");
  for (std::size_t side = 1; side < sides.size(); ++side) {
    if (sides[side].items == 0) continue;
    devices.push_back(sides[side].name);
    where += fmt::format(" and {} ({:.0f}% of the rows)", sides[side].name,
                         100 * static_cast<double>(sides[side].items) / items);
  }
  Json columns = Json::array();
  for (const table::Column& column : table.columns) {
    columns.push_back(column.name.empty() ? Json(column.number) : Json(column.name));
  }

  if (type.empty()) type = table.precision == table::Precision::f32 ? "float32" : "float64";
  Outcome outcome;
  outcome.report = {{"rows", table.rows},
                    {"dims", table.columns.size()},
                    {"precision", type[0] + type.substr(type.size() - 2)},
                    {"columns", std::move(columns)},
                    {"dropped_rows", table.file_rows - table.rows},
                    {"devices", std::move(devices)},
                    {"threads", threads},
                    {"peak_memory", peak_memory()},
                    {"seconds",
                     {{"load", seconds(Phase::load)},
                      {"run", seconds(Phase::run)},
                      {"write", seconds(Phase::write)},
                      {"startup", startup}}},
                    {"passes", std::move(passes)}};
  outcome.summary = printable(fmt::format("{}: {} rows x {} columns, {}", table.name, table.rows,
                                          table.columns.size(), type)) +
                    "\nColumns: " + printable(table::list_columns(table.columns)) +
                    fmt::format("\nRan on {} in {:.3f} s (load {:.3f} s, write {:.3f} s)\n", where,
                                seconds(Phase::run), seconds(Phase::load), seconds(Phase::write));
  return outcome;
}

}  // namespace coexec::cli
