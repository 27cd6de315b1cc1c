// What a sweep has measured, and its files.
#pragma once

#include "apps/cli/sweep/config.hpp"

namespace coexec::sweep {

/// One timed run. Times are in seconds and shares in percent.
struct Run {
  static Run of(const cli::Job& job, const cli::Outcome& outcome);

  double run = 0;
  double startup = 0;
  double passes = 0;
  double planned_share = 0;
  double device_share = 0;
  double cpu_busy = 0;
  double device_busy = 0;  ///< These two are means over the devices.
  double device_transfer = 0;
  bool lost_device = false;
  std::vector<double> shares;  ///< Of each pass.
  std::size_t digest = 0;
  Json result;
};

struct Row {
  /// The run with the median time in passes.
  const Run& typical() const;
  double median(double Run::*measure) const;
  double least() const;
  double greatest() const;
  /// Whether the two rows' times overlap. Single runs have no spread to tell by.
  bool overlaps(const Row& other) const;

  Json swept;
  std::vector<Run> runs;
  bool same_bytes = true;  ///< As the first run that differs only in scheduling.

  // Against the rows that differ only in having a split of 0 and of 100, where there are such.
  std::optional<double> speedup;     ///< Over the faster side alone.
  std::optional<double> efficiency;  ///< The rate over the sum of the two sides' rates.
  std::optional<double> saved;       ///< The percentage of the device's time alone.

  /// Its time over that of the fastest row that differs only in scheduling or, if no key schedules,
  /// of all.
  double slowdown = 1;
  // Whether each of those differences is within the noise.
  bool near_fastest = false;
  bool near_faster_side = false;
  bool near_device = false;
};

/// `swept` without the keys for which `drop` is true.
Json without(const Json& swept, const std::function<bool(const std::string&)>& drop);
Json without_split(const Json& swept);

/// The rows that have runs, compared with each other.
std::vector<Row> compare(std::vector<Row> rows);

Json results_json(const Config& config, std::span<const Row> rows);
std::string results_csv(std::span<const Row> rows);
/// A header and rows, for people.
std::vector<std::vector<std::string>> results_cells(const Config& config,
                                                    std::span<const Row> rows);
/// What those cells' marks mean.
std::string explain_noise(std::span<const Row> rows);
std::string report_page(const Config& config, std::span<const Row> rows);

}  // namespace coexec::sweep
