#include "apps/cli/sweep/results.hpp"

#include <map>

#include <fmt/core.h>

#include "apps/table/text_output.hpp"

namespace coexec::sweep {
namespace {

Json optional(std::optional<double> value) { return value ? Json(*value) : Json(); }

/// The columns of results.csv that follow the swept keys.
Json measures(const Row& row) {
  return {{"runs", row.runs.size()},
          {"pass_seconds", row.median(&Run::passes)},
          {"pass_seconds_min", row.least()},
          {"pass_seconds_max", row.greatest()},
          {"startup_seconds", row.median(&Run::startup)},
          {"run_seconds", row.median(&Run::run)},
          {"planned_share", row.median(&Run::planned_share)},
          {"device_share", row.median(&Run::device_share)},
          {"cpu_busy_seconds", row.median(&Run::cpu_busy)},
          {"device_busy_seconds", row.median(&Run::device_busy)},
          {"device_transfer_seconds", row.median(&Run::device_transfer)},
          {"speedup", optional(row.speedup)},
          {"efficiency", optional(row.efficiency)},
          {"saved_percent", optional(row.saved)},
          {"iterations_run", row.runs[0].result["iterations"]},
          {"inertia", row.runs[0].result["inertia"]},
          {"same_bytes", row.same_bytes},
          {"lost_device", std::ranges::any_of(row.runs, &Run::lost_device)},
          {"slowdown", row.slowdown},
          {"within_noise", row.near_fastest}};
}

/// With ≈ before it if it is within the noise.
std::string marked(bool noise, const std::string& text) { return noise ? "≈ " + text : text; }

}  // namespace

Run Run::of(const cli::Job& job, const cli::Outcome& outcome) {
  Run run{.run = job.seconds(cli::Job::Phase::run), .digest = outcome.digest()};
  for (const char* key :
       {"iterations", "inertia", "devices", "threads", "rows", "dims", "precision"})
    run.result[key] = outcome.report.value(key, Json());
  const auto count = static_cast<double>(job.passes().size());
  for (const PassStats& pass : job.passes()) {
    run.startup += pass.startup_seconds;
    run.passes += pass.seconds;
    run.planned_share += pass.planned_share / count;
    run.device_share += pass.device_share / count;
    run.shares.push_back(pass.device_share);
    run.cpu_busy += pass.sides[0].busy_seconds;
    const std::span devices = std::span(pass.sides).subspan(1);
    for (const SideStats& device : devices) {
      run.device_busy += device.busy_seconds / static_cast<double>(devices.size());
      run.device_transfer += device.transfer_seconds / static_cast<double>(devices.size());
      run.lost_device |= device.lost;
    }
  }
  return run;
}

const Run& Row::typical() const {
  const double middle = median(&Run::passes);
  return *std::ranges::min_element(runs, {},
                                   [&](const Run& run) { return std::abs(run.passes - middle); });
}

double Row::median(double Run::*measure) const {
  std::vector<double> values;
  for (const Run& run : runs) values.push_back(run.*measure);
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double Row::least() const { return std::ranges::min_element(runs, {}, &Run::passes)->passes; }

double Row::greatest() const { return std::ranges::max_element(runs, {}, &Run::passes)->passes; }

bool Row::overlaps(const Row& other) const {
  return this != &other && least() <= other.greatest() && other.least() <= greatest();
}

Json without(const Json& swept, const std::function<bool(const std::string&)>& drop) {
  Json rest = Json::object();
  for (const auto& entry : swept.items()) {
    if (!drop(entry.key())) rest[entry.key()] = entry.value();
  }
  return rest;
}

Json without_split(const Json& swept) {
  return without(swept, [](const std::string& key) { return key == "split"; });
}

std::vector<Row> compare(std::vector<Row> rows) {
  std::erase_if(rows, [](const Row& row) { return row.runs.empty(); });
  std::map<std::string, std::size_t> digests;
  std::map<std::string, const Row*> fastest;
  std::map<std::pair<std::string, std::string>, const Row*> by_split;
  const auto seconds = [](const Row* row) { return row->median(&Run::passes); };
  const auto job_of = [](const Row& row) { return word_for(without(row.swept, only_schedules)); };
  const auto rivals_of = [&](const Row& row) {
    return job_of(row) == word_for(row.swept) ? "" : job_of(row);
  };
  for (Row& row : rows) {
    const std::size_t first = digests.emplace(job_of(row), row.runs[0].digest).first->second;
    row.same_bytes =
        std::ranges::all_of(row.runs, [&](const Run& run) { return run.digest == first; });
    const Row*& best = fastest[rivals_of(row)];
    if (best == nullptr || seconds(&row) < seconds(best)) best = &row;
    by_split[{word_for(without_split(row.swept)), word_for(row.swept.value("split", Json()))}] =
        &row;
  }
  for (Row& row : rows) {
    const double own = seconds(&row);
    const Row* best = fastest[rivals_of(row)];
    row.slowdown = own > seconds(best) ? own / seconds(best) : 1;
    row.near_fastest = row.overlaps(*best);
    const Row* cpu = by_split[{word_for(without_split(row.swept)), "0"}];
    const Row* device = by_split[{word_for(without_split(row.swept)), "100"}];
    if (device == nullptr) continue;
    row.saved = 100 * (1 - own / seconds(device));
    row.near_device = row.overlaps(*device);
    if (cpu == nullptr) continue;
    const Row* faster = std::ranges::min(cpu, device, {}, seconds);
    row.speedup = seconds(faster) / own;
    row.near_faster_side = row.overlaps(*faster);
    row.efficiency = 1 / own / (1 / seconds(cpu) + 1 / seconds(device));
  }
  return rows;
}

std::string explain_noise(std::span<const Row> rows) {
  if (std::ranges::all_of(rows, [](const Row& row) { return row.runs.size() == 1; }))
    return "With one run of each, no difference can be told from noise.";
  return "A ≈ marks a difference that is within the noise: the two settings' times overlap.";
}

Json results_json(const Config& config, std::span<const Row> rows) {
  Json list = Json::array();
  for (const Row& row : rows) {
    Json& entry = list.emplace_back(row.swept);
    entry.update(measures(row));
    entry["devices"] = row.typical().result["devices"];
    entry["share_by_pass"] = row.typical().shares;
    for (const Run& run : row.runs) entry["pass_seconds_by_run"].push_back(run.passes);
  }
  const bool complete =
      rows.size() == config.settings.size() && rows.back().runs.size() == config.repeats;
  return {{"config", config.source}, {"complete", complete}, {"results", std::move(list)}};
}

std::string results_csv(std::span<const Row> rows) {
  std::string header;
  std::string body;
  for (const Row& row : rows) {
    Json cells = row.swept;
    cells.update(measures(row));
    header.clear();
    for (const auto& entry : cells.items()) {
      const Json& value = entry.value();
      header += table::text_field(entry.key()) + ',';
      body += (value.is_string() ? table::text_field(word_for(value))
               : value.is_null() ? ""
                                 : word_for(value)) +
              ',';
    }
    header.back() = body.back() = '\n';
  }
  return header + body;
}

std::vector<std::vector<std::string>> results_cells(const Config& config,
                                                    std::span<const Row> rows) {
  std::vector<std::vector<std::string>> cells{config.keys};
  cells[0].insert(cells[0].end(), {"passes (s)", "spread", "start-up (s)", "planned r", "actual r",
                                   "speed-up", "efficiency", "saved", "over fastest", ""});
  for (const Row& row : rows) {
    std::vector<std::string>& line = cells.emplace_back();
    for (const Json& value : row.swept) line.push_back(word_for(value));
    const double seconds = row.median(&Run::passes);
    const bool lost = std::ranges::any_of(row.runs, &Run::lost_device);
    line.insert(
        line.end(),
        {fmt::format("{:.4f}", seconds),
         fmt::format("{:.0f}%", 100 * (row.greatest() - row.least()) / seconds),
         fmt::format("{:.3f}", row.median(&Run::startup)),
         fmt::format("{:.1f}", row.median(&Run::planned_share)),
         fmt::format("{:.1f}", row.median(&Run::device_share)),
         row.speedup ? marked(row.near_faster_side, fmt::format("{:.2f}", *row.speedup)) : "-",
         row.efficiency ? fmt::format("{:.2f}", *row.efficiency) : "-",
         row.saved ? marked(row.near_device, fmt::format("{:.0f}%", *row.saved)) : "-",
         row.slowdown == 1
             ? "fastest"
             : marked(row.near_fastest, fmt::format("+{:.0f}%", 100 * (row.slowdown - 1))),
         !row.same_bytes ? "DIFFERENT RESULT"
         : lost          ? "lost a device"
                         : ""});
  }
  return cells;
}

}  // namespace coexec::sweep
