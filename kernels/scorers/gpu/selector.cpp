#include "kernels/scorers/gpu/selector.hpp"

#include <utility>

#include "kernels/scorers/gpu/arithmetic_check.hpp"

namespace coexec {
namespace {

/// A row is rotated in local memory, and a listed pair has 24 bits for its base row.
constexpr std::size_t widest_for_tensor = 4096;
constexpr std::size_t most_base_rows_for_tensor = std::size_t{1} << 24;
/// Beyond these a filter's bound is too loose, or a product's tile too large.
constexpr std::size_t widest_for_clblast = 16384;
constexpr std::size_t most_base_rows_for_clblast = std::size_t{1} << 20;

void do_without(const KernelLauncher& launcher, ScorerKind kind, const Unfit& why) {
  launcher->warn(std::string("does without ") + name_of(kind) + ": " + why.what());
}

}  // namespace

KernelSelector::KernelSelector(std::string job, ProgramShape shape, DeviceInfo device,
                               double clblast_after)
    : job_(std::move(job)),
      shape_(std::move(shape)),
      device_(std::move(device)),
      clblast_after_(clblast_after) {}

void KernelSelector::announce(const KernelLauncher& launcher) const {
  launcher->inform("runs " + job_ + " through " + chosen_->name());
}

// With fewer terms than this in a row, the definition is as fast as memory.
bool KernelSelector::heavy() const {
  return shape_.dims >= 4 && shape_.base_rows >= 16 && shape_.dims * shape_.base_rows >= 2048;
}

// Mesa does float32 fma in software on AMD's GPUs before RDNA 2, and claims it for none. A filter
// needs no fma, and a race shows whether this device is one of those.
bool KernelSelector::wants_clblast_at_once() const {
  return shape_.kernel == Kernel::automatic && device_.slow_fma && !shape_.doubles &&
         device_.type != DeviceInfo::Type::cpu && heavy() && shape_.dims <= widest_for_clblast;
}

const char* KernelSelector::against_tensor() const {
  if (shape_.kernel == Kernel::tensor) return nullptr;
  if (shape_.kernel != Kernel::automatic) return "another kernel was asked for";
  const bool portable = device_.type != DeviceInfo::Type::cpu && runs_groups(device_) &&
                        shape_.dims >= narrowest_for_bytes;
  if (!has_tensor_cores(device_) && !portable) return "it has none that OpenCL reaches";
  if (shape_.dims > widest_for_tensor) return "the rows are too wide";
  return heavy() ? nullptr : "a row has too little arithmetic";
}

std::vector<ScorerKind> KernelSelector::preferences() const {
  std::vector<ScorerKind> scorers;
  if (against_tensor() == nullptr) scorers.push_back(ScorerKind::tensor);
  if ((shape_.kernel == Kernel::clblast || wants_clblast_at_once()) && !clblast_failed_)
    scorers.push_back(ScorerKind::clblast);
  if (device_.type != DeviceInfo::Type::cpu && runs_groups(device_))
    scorers.push_back(ScorerKind::tiled);
  scorers.push_back(ScorerKind::lanes);
  return scorers;
}

std::optional<Scorer> KernelSelector::try_out(const KernelLauncher& launcher, const Operands& in,
                                              const Calls& calls, ScorerKind kind) const {
  std::optional<Scorer> scorer;
  try {
    scorer.emplace(shape_, device_, kind);
    if (kind != ScorerKind::lanes && !runs_groups(device_))
      throw Unfit("its work-groups are too small");
    if (kind == ScorerKind::tensor && shape_.dims > widest_for_tensor)
      throw Unfit("the rows are too wide");
    if (kind == ScorerKind::tensor && shape_.base_rows > most_base_rows_for_tensor)
      throw Unfit("there are too many base rows");
    if (kind == ScorerKind::clblast &&
        (shape_.dims > widest_for_clblast || shape_.base_rows > most_base_rows_for_clblast)) {
      throw Unfit("the matrices are too large");
    }
    // A filter works in float32, whatever the rows are.
    if (is_filter(kind) && shape_.doubles) trusted(launcher, device_, false);
    if (is_filter(kind) && !keeps_its_bound(launcher, *scorer))
      throw Unfit("it broke its error bound in a test");
    Range none;
    scorer->run(launcher, in, calls, none);
  } catch (const Unfit& unfit) {
    if (kind == ScorerKind::lanes) throw;
    do_without(launcher, kind, unfit);
    scorer.reset();
  }
  for (std::size_t index = scorer ? Scorer::scratch_used : 0; index < scratch_used; ++index)
    launcher->scratch(index, 0);
  return scorer;
}

void KernelSelector::choose(const KernelLauncher& launcher, const Operands& in,
                            const Calls& calls) {
  for (const ScorerKind kind : preferences()) {
    chosen_ = try_out(launcher, in, calls, kind);
    if (chosen_) break;
    clblast_failed_ |= kind == ScorerKind::clblast;
  }
  announce(launcher);
}

void KernelSelector::score(const KernelLauncher& launcher, const Operands& in, const Calls& calls,
                           Range rows) {
  try {
    return chosen_->run(launcher, in, calls, rows);
  } catch (const Unfit& unfit) {
    if (chosen_->kind() != ScorerKind::clblast) throw;
    do_without(launcher, ScorerKind::clblast, unfit);
  }
  clblast_failed_ = true;
  rival_.reset();
  choose(launcher, in, calls);
  chosen_->run(launcher, in, calls, rows);
}

/// Each does half of the launch, and the faster stays.
void KernelSelector::race(const KernelLauncher& launcher, const Operands& in, const Calls& calls,
                          Range all) {
  const auto time = [&](Range rows) {
    launcher->wait();
    const Clock::time_point start = Clock::now();
    score(launcher, in, calls, rows);
    launcher->wait();
    const Clock::duration took = Clock::now() - start;
    launcher->inform(std::string("timed ") + chosen_->name() + " at " +
                     std::to_string(took / std::chrono::microseconds(1)) + " µs");
    return took;
  };
  const std::size_t half = all.begin + all.size() / 2;
  const auto incumbent = time({all.begin, half});
  if (rival_) std::swap(chosen_, rival_);
  const auto challenger = time({half, all.end});
  if (!rival_) return;
  challenger < incumbent ? announce(launcher) : std::swap(chosen_, rival_);
  // Bounds speed up the tiled scorer as a fit settles, so the race is run again, ever more rarely.
  launches_to_race_ = std::size_t{1} << std::min<std::size_t>(2 * races_++, 8);
}

void KernelSelector::run(const KernelLauncher& launcher, const Operands& in, const Calls& calls,
                         Range rows) {
  if (!chosen_) {
    device_ = trusted(launcher, device_, shape_.doubles);
    if (const char* why = against_tensor())
      launcher->inform(std::string("passes over tensor cores: ") + why);
    choose(launcher, in, calls);
    if (shape_.kernel != Kernel::automatic || clblast_failed_) return;
    const bool wide =
        shape_.dims >= 64 && shape_.dims <= widest_for_clblast && shape_.base_rows >= 64;
    if (chosen_->kind() == ScorerKind::clblast) {
      rival_ = try_out(launcher, in, calls, ScorerKind::tiled);
    } else if (chosen_->kind() == ScorerKind::tiled && wide) {
      clblast_due_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(clblast_after_);
    }
    return;
  }
  if (clblast_due_ && Clock::now() >= *clblast_due_) {
    clblast_due_.reset();
    rival_ = try_out(launcher, in, calls, ScorerKind::clblast);
  }
  constexpr std::size_t telling_rows = 2048;
  launches_to_race_ -= launches_to_race_ > 0 ? 1 : 0;
  if (rival_ && launches_to_race_ == 0 && rows.size() >= telling_rows)
    return race(launcher, in, calls, rows);
  score(launcher, in, calls, rows);
}

DeviceBody scoring(const char* job, const char* source, const std::vector<Array>& arrays,
                   const ProgramShape& shape,
                   const std::function<void(const KernelLauncher&, KernelSelector&)>& enqueue) {
  return launching(source, arrays, [=](const DeviceInfo& device) {
    return [enqueue, selector = std::make_shared<KernelSelector>(job, shape, device)](
               const KernelLauncher& launcher) { enqueue(launcher, *selector); };
  });
}

}  // namespace coexec
