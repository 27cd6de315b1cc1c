#include "kernels/device/pathfinder.hpp"

namespace coexec {
namespace {

/// Its rows are in private memory, which a driver reserves for every thread that it could run.
constexpr std::size_t widest_for_tensor = 2048;
/// Beyond these a filter's bound is too loose, or a product's tile too large.
constexpr std::size_t widest_for_gemm = 16384;
constexpr std::size_t most_centroids_for_gemm = std::size_t{1} << 20;

}  // namespace

Pathfinder::Pathfinder(ProgramShape shape, DeviceInfo device, double clblast_after)
    : shape_(std::move(shape)), device_(std::move(device)), clblast_after_(clblast_after) {}

std::vector<Scorer> Pathfinder::preferences() const {
  std::vector<Scorer> scorers;
  // With fewer terms than this in a row, the definition is as fast as memory.
  const bool heavy =
      shape_.dims >= 4 && shape_.centroids >= 16 && shape_.dims * shape_.centroids >= 2048;
  if (shape_.kernel == Kernel::tensor ||
      (shape_.kernel == Kernel::automatic && has_tensor_cores(device_) && heavy &&
       shape_.dims <= widest_for_tensor)) {
    scorers.push_back(Scorer::tensor);
  }
  if (shape_.kernel == Kernel::clblast) scorers.push_back(Scorer::gemm);
  if (device_.type != DeviceInfo::Type::cpu && runs_groups(device_))
    scorers.push_back(Scorer::tiled);
  scorers.push_back(Scorer::lanes);
  return scorers;
}

std::optional<Scoring> Pathfinder::try_out(const Launch& launch, const Call& call,
                                           Scorer scorer) const {
  const Scoring scoring(shape_, device_, scorer);
  try {
    if (scorer != Scorer::lanes && !runs_groups(device_))
      throw Unfit("its work-groups are too small");
    if (scorer == Scorer::tensor && shape_.dims > widest_for_tensor)
      throw Unfit("the rows are too wide");
    if (scorer == Scorer::gemm &&
        (shape_.dims > widest_for_gemm || shape_.centroids > most_centroids_for_gemm)) {
      throw Unfit("the matrices are too large");
    }
    if (scorer >= Scorer::tensor && !scoring.passes_check(launch))
      throw Unfit("it gave wrong labels in a test");
    scoring.run(launch, call, {});
    return scoring;
  } catch (const Unfit& unfit) {
    if (scorer == Scorer::lanes) throw;
    constexpr std::array names{"", "the tiled kernel", "tensor cores", "CLBlast"};
    launch.warn(std::string("does without ") + names.at(static_cast<std::size_t>(scorer)) + ": " +
                unfit.what());
    for (std::size_t index = 0; index < Scoring::scratch_used; ++index) launch.scratch(index, 0);
    return std::nullopt;
  }
}

/// Each does half of the launch, and the faster stays.
void Pathfinder::race(const Launch& launch, const Call& call, Range all) {
  const auto time = [&](const Scoring& scoring, Range rows) {
    launch.wait();
    const Clock::time_point start = Clock::now();
    scoring.run(launch, call, rows);
    launch.wait();
    return Clock::now() - start;
  };
  const std::size_t half = all.begin + all.size() / 2;
  const auto incumbent = time(*chosen_, {all.begin, half});
  if (time(*rival_, {half, all.end}) < incumbent) std::swap(chosen_, rival_);
  // Bounds speed up the tiled scorer as a fit settles, so the race is run again, ever more rarely.
  launches_to_race_ = std::size_t{1} << std::min<std::size_t>(2 * races_++, 8);
}

void Pathfinder::run(const Launch& launch, const Call& call, Range rows) {
  if (!chosen_) {
    for (const Scorer scorer : preferences()) {
      chosen_ = try_out(launch, call, scorer);
      if (chosen_) break;
    }
    const bool wide = shape_.dims >= 64 && shape_.dims <= widest_for_gemm && shape_.centroids >= 64;
    if (shape_.kernel == Kernel::automatic && chosen_->scorer() == Scorer::tiled && wide) {
      clblast_due_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(clblast_after_);
    }
    return;
  }
  if (clblast_due_ && Clock::now() >= *clblast_due_) {
    clblast_due_.reset();
    rival_ = try_out(launch, call, Scorer::gemm);
  }
  constexpr std::size_t telling_rows = 2048;
  launches_to_race_ -= launches_to_race_ > 0 ? 1 : 0;
  if (rival_ && launches_to_race_ == 0 && rows.size() >= telling_rows)
    return race(launch, call, rows);
  chosen_->run(launch, call, rows);
}

DeviceBody scored(DeviceBody body, const ProgramShape& shape,
                  std::function<void(const Launch&, Pathfinder&)> enqueue) {
  body.tune = [shape, enqueue = std::move(enqueue)](const DeviceInfo& device) {
    const auto finder = std::make_shared<Pathfinder>(shape, device);
    return Tuning{.unsuitable = shape(device).unsuitable,
                  .enqueue = [finder, enqueue](const Launch& launch) { enqueue(launch, *finder); }};
  };
  return body;
}

}  // namespace coexec
