#include <set>

#include <fmt/format.h>

#include "apps/cli/report/chart.hpp"
#include "apps/cli/report/page.hpp"
#include "apps/cli/report/words.hpp"
#include "apps/cli/sweep/results.hpp"

namespace coexec::sweep {
namespace {

using report::Series;

/// Rows that share the values in `common`.
struct Group {
  Json common;
  std::vector<const Row*> rows;
};

std::vector<Group> group_without(std::span<const Row> rows, const std::string& key) {
  std::vector<Group> groups;
  for (const Row& row : rows) {
    const Json common = without(row.swept, [&](const std::string& other) { return other == key; });
    auto group = std::ranges::find(groups, common, &Group::common);
    if (group == groups.end()) group = groups.insert(group, {common});
    group->rows.push_back(&row);
  }
  return groups;
}

std::string name_of(const Json& values) {
  std::string name;
  for (const auto& entry : values.items()) {
    name += (name.empty() ? "" : ", ") + entry.key() + " " + word_for(entry.value());
  }
  return name;
}

report::Point timed(double x, const Row& row) {
  return {x, row.median(&Run::passes), row.least(), row.greatest()};
}

/// A curve over the fixed splits, and a level for each policy. `point` gives none to skip a row.
template <class PointOf>
void against_share(report::Page& page, const Group& group, const std::string& title,
                   const std::string& unit, PointOf point) {
  std::vector<Series> series{{"fixed r"}};
  for (const Row* row : group.rows) {
    const Json split = row->swept.value("split", Json());
    const std::optional<report::Point> found =
        point(split.is_number() ? split.get<double>() : 0, *row);
    if (!found) return;
    if (split.is_number()) {
      series[0].points.push_back(*found);
    } else {
      series.push_back({word_for(split), Series::Style::level, {{0, found->y}}});
    }
  }
  std::ranges::sort(series[0].points, {}, &report::Point::x);
  if (series[0].points.size() < 2) return;
  page.figure(report::plot(title, {"r: the device's share, %"}, {unit}, series));
}

void add_group(report::Page& page, const Group& group) {
  page.heading(group.common.empty() ? "By split" : name_of(group.common));
  against_share(page, group, "Time against r", "seconds in passes", timed);
  const auto ratio = [](std::optional<double> Row::*measure) {
    return [measure](double x, const Row& row) {
      const std::optional<double> value = row.*measure;
      return value ? std::optional<report::Point>({x, *value}) : std::nullopt;
    };
  };
  against_share(page, group, "Speed-up", "times the faster side alone", ratio(&Row::speedup));
  against_share(page, group, "Efficiency", "of the two sides' summed rates",
                ratio(&Row::efficiency));

  std::vector<Series> adaptive(1);
  std::vector<report::Bar> bars;
  for (const Row* row : group.rows) {
    const Run& run = row->typical();
    const Json split = row->swept.value("split", Json("run"));
    const double transfer = std::min(run.device_transfer, run.device_busy);
    bars.push_back(
        {word_for(split) + ": CPU", {run.cpu_busy, 0, std::max(0.0, run.passes - run.cpu_busy)}});
    bars.push_back(
        {"device",
         {run.device_busy - transfer, transfer, std::max(0.0, run.passes - run.device_busy)}});
    if (split.is_number()) continue;
    Series& series = adaptive.emplace_back(Series{word_for(split)});
    for (const double share : run.shares) {
      series.points.push_back({static_cast<double>(series.points.size() + 1), share});
    }
  }
  if (adaptive.size() > 1)
    page.figure(report::plot("r by pass", {"pass"}, {"the device's share, %"}, adaptive));
  page.figure(report::bars("Where each side's time went", "seconds",
                           {"computing", "moving data", "idle"}, bars));
}

void add_trend(report::Page& page, std::span<const Row> rows, const std::string& key) {
  if (!std::ranges::all_of(rows, [&](const Row& row) { return row.swept[key].is_number(); }))
    return;
  std::vector<Series> times;
  std::vector<Series> savings;
  std::set<double> xs;
  for (const Group& group : group_without(rows, key)) {
    times.push_back({name_of(group.common)});
    savings.push_back({name_of(group.common)});
    for (const Row* row : group.rows) {
      const double x = row->swept[key];
      xs.insert(x);
      times.back().points.push_back(timed(x, *row));
      if (row->saved) savings.back().points.push_back({x, *row->saved});
    }
    for (Series* series : {&times.back(), &savings.back()})
      std::ranges::sort(series->points, {}, &report::Point::x);
  }
  const report::Axis across{key, true, *xs.begin() > 0 && *xs.rbegin() >= 100 * *xs.begin()};
  page.heading("By " + key);
  page.figure(report::plot("Time against " + key, across, {"seconds in passes"}, times));
  if (savings[0].points.empty()) return;
  page.figure(report::plot("Time saved against the device alone", across, {"%"}, savings));
}

/// The values that the runs' reports have for a key.
std::string reported(std::span<const Row> rows, const char* key, const char* between) {
  std::set<Json> values;
  for (const Row& row : rows) {
    for (const Json& value : row.typical().result[key]) values.insert(value);
  }
  std::string text;
  for (const Json& value : values) {
    text += (text.empty() ? "" : between) +
            (value.is_number() ? report::counted(value) : word_for(value));
  }
  return text;
}

void add_setup(report::Page& page, const Config& config, std::span<const Row> rows) {
  const Json& input = config.source["input"];
  const Json options =
      without(config.source.value("options", Json::object()),
              [&](const std::string& key) { return std::ranges::count(config.keys, key) > 0; });
  const std::string swept = fmt::format("{}", fmt::join(config.keys, ", "));
  const std::string devices = reported(rows, "devices", "; ");
  page.list(
      {{"Job", word_for(config.source["command"]) +
                   (options.empty() ? "" : " with " + name_of(options)) +
                   (config.flags.empty() ? "" : "; from the command line," + config.flags)},
       {"Data", fmt::format("{}: {} rows of {} columns, {}",
                            input.is_string() ? word_for(input) : "generated blobs",
                            reported(rows, "rows", " or "), reported(rows, "dims", " or "),
                            reported(rows, "precision", " or "))},
       {"Swept", swept.empty() ? "nothing" : swept},
       {"Ran on", fmt::format("CPU threads: {}. Devices: {}", reported(rows, "threads", " or "),
                              devices.empty() ? "none" : devices)}});
}

}  // namespace

std::string report_page(const Config& config, std::span<const Row> rows) {
  constexpr std::size_t most_groups = 24;
  report::Page page(config.title);
  add_setup(page, config, rows);
  if (!std::ranges::all_of(rows, &Row::same_bytes))
    page.caution("Some runs that differ only in scheduling gave DIFFERENT results.");
  page.paragraph(fmt::format(
      "Medians of up to {} interleaved runs; error bars span the least and the greatest. {}{}",
      config.repeats, explain_noise(rows),
      std::ranges::all_of(rows, &Row::same_bytes)
          ? " Runs that differ only in scheduling gave the same bytes."
          : ""));
  page.table(results_cells(config, rows));
  for (const std::string& key : config.keys) {
    if (key != "split") add_trend(page, rows, key);
  }
  const std::vector<Group> groups = group_without(rows, "split");
  for (std::size_t i = 0; i < std::min(groups.size(), most_groups); ++i) add_group(page, groups[i]);
  return page.html();
}

}  // namespace coexec::sweep
