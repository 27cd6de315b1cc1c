#include "kernels/kmeans/device_seeding.hpp"

#include <numeric>
#include <utility>

#include "kernels/kmeans/device.hpp"
#include "kernels/scorers/gpu/arithmetic_check.hpp"

namespace coexec {
namespace {

Tuning seed_tuning(const KernelLauncher& launcher, const DeviceInfo& device, ProgramShape shape,
                   bool weighted) {
  shape.job_options = [&](const DeviceInfo& info, std::size_t spare) {
    return define("GAIN_WORDS", ExactSum::word_count) + define("GAIN_BITS", ExactSum::word_bits) +
           define("GAIN_UNIT", ExactSum::lowest) +
           sum_options(info, spare, shape.base_rows * ExactSum::word_count, weighted);
  };
  return shape.tuning(trusted(launcher, device, shape.doubles), ScorerKind::lanes);
}

struct ResidentSeeder {
  void launch(const KernelLauncher& launcher) {
    if (!tuning) {
      tuning = seed_tuning(launcher, device, shape, weighted);
      return reserve(launcher);
    }
    if (!fits()) return;
    if (first) {
      launcher.run_on_items(seed_cl::KeepValues{.values = given.nearest, .kept = nearest}, *tuning);
      if (weighted)
        launcher.run_on_items(seed_cl::KeepValues{.values = given.weights, .kept = weights},
                              *tuning);
    }
    seed_cl::TryCandidates kernel = given;
    kernel.nearest = nearest;
    kernel.marks = marks;
    kernel.tried = tried;
    launcher.run_on_items(kernel, *tuning);
  }

  void conclude(const KernelLauncher& launcher) {
    if (!fits()) return;
    Tuning by_groups = *tuning;
    by_groups.items_per_work_item = 1;
    const std::size_t group = by_groups.group_size;
    launcher.run(
        seed_cl::ChooseTrial{.gains = given.gains, .trials = given.trials, .report = report},
        by_groups, group);
    launcher.run(seed_cl::AcceptTrial{.report = report,
                                      .rows = rows,
                                      .leaf = leaf(),
                                      .trials = given.trials,
                                      .fresh = std::exchange(first, false) ? 1 : 0,
                                      .marks = marks,
                                      .tried = tried,
                                      .weights = weights,
                                      .nearest = nearest,
                                      .leaves = leaves},
                 by_groups, leaf_count() * group);
    launcher.run(seed_cl::DrawRows{.draws = draws,
                                   .trials = given.trials,
                                   .rows = rows,
                                   .leaf = leaf(),
                                   .weights = weights,
                                   .nearest = nearest,
                                   .leaves = leaves,
                                   .report = report},
                 by_groups, shape.base_rows * group);
  }

  /// A draw reads every leaf, and every row of one.
  std::uint32_t leaf() const { return std::max(512U, rows / 1024); }
  std::size_t leaf_count() const { return (rows + leaf() - 1) / leaf(); }
  bool fits() const { return leaves != nullptr; }

  void reserve(const KernelLauncher& launcher) {
    const std::size_t column = rows * (shape.doubles ? sizeof(double) : sizeof(float));
    const std::array sizes{column, rows * sizeof(std::uint32_t), column * shape.base_rows,
                           weighted ? column : 0,
                           leaf_count() * ExactSum::word_count * sizeof(Word)};
    if (std::accumulate(sizes.begin(), sizes.end(), std::size_t{0}) > launcher->room() ||
        std::ranges::max(sizes) > device.largest_buffer) {
      return launcher->inform("has no room to draw the candidates itself");
    }
    for (std::size_t index = 0; _cl_mem * *buffer : {&nearest, &marks, &tried, &weights, &leaves}) {
      *buffer = launcher->scratch(index, sizes.at(index));
      ++index;
    }
  }

  DeviceInfo device;
  ProgramShape shape;
  bool weighted;
  std::uint32_t rows;
  seed_cl::TryCandidates given;
  Array draws;
  Array report;
  std::optional<Tuning> tuning;
  bool first = true;  ///< Of the passes.
  _cl_mem* nearest = nullptr;
  _cl_mem* marks = nullptr;
  _cl_mem* tried = nullptr;
  _cl_mem* weights = nullptr;
  _cl_mem* leaves = nullptr;
};

}  // namespace

DeviceBody seed_body(const ProgramShape& shape, bool weighted,
                     const seed_cl::TryCandidates& kernel) {
  return launching(seed_cl::source, arrays_of(kernel), [=](const DeviceInfo& device) {
    return [=, tuning = std::make_shared<std::optional<Tuning>>()](const KernelLauncher& launcher) {
      if (!*tuning) *tuning = seed_tuning(launcher, device, shape, weighted);
      launcher.run_on_items(kernel, **tuning);
    };
  });
}

DeviceBody seed_warm_up(const ProgramShape& shape, bool weighted) {
  return seed_body(shape, weighted,
                   {.rows = no_buffer,
                    .weights = no_buffer,
                    .nearest = no_buffer,
                    .candidates = no_buffer,
                    .trials = 0U,
                    .candidates_may_underflow = 0,
                    .marks = no_buffer,
                    .tried = no_buffer,
                    .gains = no_buffer});
}

DeviceBody resident_seed_body(const ProgramShape& shape, bool weighted, std::uint32_t rows,
                              const seed_cl::TryCandidates& kernel, const Array& draws,
                              const Array& report) {
  std::vector<Array> arrays = arrays_of(kernel);
  arrays.insert(arrays.end(), {draws, report});
  return concluding(seed_cl::source, arrays, [=](const DeviceInfo& device) {
    return std::make_shared<ResidentSeeder>(
        ResidentSeeder{device, shape, weighted, rows, kernel, draws, report});
  });
}

}  // namespace coexec
