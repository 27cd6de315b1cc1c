#include "apps/cli/common/job.hpp"

#include <utility>

#include <fmt/core.h>

#include "apps/cli/common/console.hpp"
#include "apps/cli/common/trace.hpp"
#include "apps/common/paging.hpp"
#include "apps/common/pass_list.hpp"
#include "apps/table/columns.hpp"
#include "apps/table/inputs.hpp"

namespace coexec::cli {

namespace {

void warn_of_guards(const Runtime& runtime, const table::OutputFile& file) {
  if (file.guarded_cells == 0) return;
  runtime.log(
      Severity::warning,
      fmt::format(
          "{}: {} of the cells would run as formulas in a spreadsheet, so each has a ' before it. "
          "--no-formula-guard, or a .parquet file, keeps them as they are.",
          file.path(), file.guarded_cells));
}

std::string describe_files(const table::Table& table) {
  constexpr std::size_t most_shown = 12;
  if (table.files.size() < 2) return {};
  std::string text;
  for (const auto& [name, rows] :
       std::span(table.files).first(std::min(most_shown, table.files.size())))
    text += fmt::format("\n  {}: {} rows", printable(name), rows);
  if (table.files.size() <= most_shown) return text;
  return text + fmt::format("\n  and {} more files (--json has them all)",
                            table.files.size() - most_shown);
}

}  // namespace

Json files_of(const table::Table& table) {
  Json files = Json::array();
  for (const auto& file : table.files) files.push_back({{"name", file.name}, {"rows", file.rows}});
  return files;
}

Job::Job(const JobOptions& options, const World& world, bool quiet, bool sole)
    : world_(world),
      quiet_(quiet),
      trace_(options.trace),
      runtime_(listening(options.runtime)),
      limit_(runtime_, options.runtime, sole) {
  if (options.runtime.host_memory > 0) outputs_.tend = [this] { tend(runtime_); };
  outputs_.guards_formulas = options.guards_formulas;
  enter(Phase::load);
  opening_seconds_ = seconds(Phase::run);
}

Options Job::listening(Options options) {
  options.trace = !trace_.empty();
  if (!has_room_for_devices(options)) options.device = "none";
  options.log = [this](Severity severity, std::string_view message) {
    // Several shards may be read at once.
    const std::lock_guard lock(speaking_);
    // A shard may be read again in another precision.
    if (severity == Severity::notice && !said_.emplace(message).second) return;
    const bool asked_for = severity == Severity::info || severity == Severity::debug;
    if (!asked_for) notices_.emplace_back(message);
    if (leads()) {
      if (asked_for || !quiet_) say(severity, message);
    } else if (severity != Severity::notice) {
      // Notices are the same on every rank, but the rest are one rank's own.
      say(severity, fmt::format("rank {}: {}", world_.rank(), message));
    }
  };
  options.on_pass = [this](const PassStats& pass) {
    keep_pass(passes_, pass);
    limit_.check();
    if (!quiet() && pass.loop == "seed") show_progress("choosing the first centroids");
  };
  const auto [index, size, cores, idle_cores] = world_.neighbourhood();
  if (idle_cores > 0 && options.threads == 0) {
    options.log(Severity::notice,
                fmt::format("the ranks' binding leaves {} cores idle: see mpirun --bind-to none",
                            idle_cores));
  }
  options.process = index;
  options.processes = size;
  if (options.threads == 0 && cores > 0)
    options.threads = std::min(cores, Runtime({.device = "none"}).workers());
  return options;
}

table::ReadOptions Job::admitting(NeedOf need_of, table::ReadOptions options) {
  options.on_shape = [this, need_of = std::move(need_of)](table::Shape shape) {
    limit_.admit(need_of, shape, false);
  };
  return options;
}

void Job::enter(Phase phase) {
  const auto now = std::chrono::steady_clock::now();
  seconds_.at(static_cast<std::size_t>(phase_)) +=
      std::chrono::duration<double>(now - since_).count();
  const WorkerTime before = std::exchange(worker_time_so_far_, runtime_.worker_time());
  const double waited = std::exchange(waited_so_far_, world_.seconds_waited());
  if (phase_ == Phase::run) {
    waited_while_running_ += waited_so_far_ - waited;
    shared_while_running_ += (worker_time_so_far_.elapsed - before.elapsed) -
                             (worker_time_so_far_.serial - before.serial);
  }
  since_ = now;
  phase_ = phase;
}

void Job::write_in_turn(const std::string& path, std::size_t rows,
                        const std::function<void(table::OutputFile&)>& write) {
  const std::size_t all = world_.place(rows).all;
  if (leads()) {
    table::OutputFile& file = outputs_.open(path);
    file.rows_to_follow = all - rows;
    write(file);
    for (std::size_t rank = 1; rank < world_.size(); ++rank) {
      for (std::string part; !(part = world_.receive(rank)).empty();) file.add_from_rank(part);
      file.add_from_rank({});
    }
    file.end_rows();
    return;
  }
  constexpr std::size_t part_bytes = std::size_t{1} << 20;
  std::string part;
  table::OutputFile file(path, [&](std::string_view bytes) {
    for (std::size_t at = 0; at < bytes.size(); at += part_bytes) {
      part += bytes.substr(at, part_bytes);
      if (part.size() >= part_bytes) world_.send(0, std::exchange(part, {}));
    }
  });
  file.tend = outputs_.tend;
  file.guards_formulas = outputs_.guards_formulas;
  write(file);
  file.end_rows();
  warn_of_guards(runtime_, file);
  if (!part.empty()) world_.send(0, part);
  world_.send(0, {});
}

Json Job::describe_ranks(std::size_t rows) const {
  const Json own = {{"rows", rows_held.value_or(rows)},
                    {"rows_read", rows},
                    {"threads", runtime_.workers()},
                    {"peak_memory", peak_memory()},
                    {"seconds",
                     {{"load", seconds(Phase::load)},
                      {"compute", seconds(Phase::run) - waited_while_running_},
                      {"wait", waited_while_running_}}}};
  Json all = Json::array();
  for (const std::string& text : world_.allgather(own.dump())) all.push_back(Json::parse(text));
  return all;
}

Outcome Job::finish(const table::Table& table, std::string type) {
  limit_.check();
  table::release_inputs();
  // After these no rank has anything left that can fail.
  Json ranks = describe_ranks(table.rows);
  const std::size_t rows = world_.place(table.rows).all;
  const std::size_t file_rows = world_.place(table.file_rows).all;
  if (!trace_.empty() && leads()) write_trace(outputs_.open(trace_), passes_);
  for (const table::OutputFile& file : outputs_.files()) warn_of_guards(runtime_, file);
  outputs_.commit();
  limit_.warn_if_passed();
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
  outcome.report = {{"rows", rows},
                    {"dims", table.columns.size()},
                    {"precision", type[0] + type.substr(type.size() - 2)},
                    {"columns", std::move(columns)},
                    {"dropped_rows", file_rows - rows},
                    {"files", files_of(table)},
                    {"devices", std::move(devices)},
                    {"threads", threads},
                    {"peak_memory", peak_memory()},
                    {"seconds",
                     {{"load", seconds(Phase::load)},
                      {"run", seconds(Phase::run)},
                      {"write", seconds(Phase::write)},
                      {"startup", startup},
                      {"serial", seconds(Phase::run) - shared_while_running_}}},
                    {"passes", std::move(passes)}};
  outcome.summary = printable(fmt::format("{}: {} rows x {} columns, {}", table.name, rows,
                                          table.columns.size(), type)) +
                    describe_files(table) +
                    "\nColumns: " + printable(table::list_columns(table.columns)) +
                    fmt::format("\nRan on {} in {:.3f} s (load {:.3f} s, write {:.3f} s)\n", where,
                                seconds(Phase::run), seconds(Phase::load), seconds(Phase::write));
  if (ranks.size() == 1) return outcome;
  constexpr std::size_t most_shown = 16;
  std::vector<std::vector<std::string>> cells{
      {"rank", "threads", "rows", "load (s)", "compute (s)", "wait (s)"}};
  for (std::size_t rank = 0; rank < std::min(most_shown, ranks.size()); ++rank) {
    cells.push_back(
        {std::to_string(rank), ranks[rank]["threads"].dump(), ranks[rank]["rows"].dump()});
    for (const double spent : ranks[rank]["seconds"])
      cells.back().push_back(fmt::format("{:.3f}", spent));
  }
  outcome.summary += fmt::format("That was rank 0 of {}:\n{}", ranks.size(), tabulate(cells));
  outcome.report["ranks"] = std::move(ranks);
  return outcome;
}

}  // namespace coexec::cli
