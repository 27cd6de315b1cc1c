#include "kernels/kmeans/device_lloyd.hpp"

#include <utility>

#include "kernels/scorers/gpu/arithmetic_check.hpp"

namespace coexec {
namespace {

enum LloydScratch : std::size_t {
  sums_scratch = lists_scratch + 1,
  parcel_scratch,
  drift_scratch,
  steps_scratch,
  centroids_scratch,  ///< And the next: an update goes from one to the other.
  check_scratch = centroids_scratch + 2
};

class DeviceLloyd {
 public:
  DeviceLloyd(const ProgramShape& shape, const DeviceInfo& device, LloydArguments arguments)
      : selector_("assign", shape, device),
        given_(std::move(arguments)),
        k_(given_.in.count),
        stride_(std::get<0>(given_.assign.rows_at.given) + 1),
        value_bytes_(shape.doubles ? sizeof(double) : sizeof(float)),
        parcel_room_(std::clamp<std::size_t>(
            std::min(given_.in.scratch_bytes, most_parcel_bytes) / record_bytes(), 1,
            std::max(1U, k_))) {}

  void launch(const KernelLauncher& launcher) {
    sums_ = launcher->scratch(sums_scratch, std::max(1U, k_) * sizeof(Word) * stride_);
    parcel_ = launcher->scratch(parcel_scratch, sizeof(Word) + parcel_room_ * record_bytes());
    if (const auto pass = launcher.value<LloydPass>(given_.pass); pass.number != pass_.number)
      begin(launcher, pass);

    Operands in = given_.in;
    assign_cl::Assign kernel = given_.assign;
    kernel.changes = sums_;
    if (resident_) kernel.drift = scratch(launcher, drift_scratch, 1);
    if (resident_ && pass_.updates > 0) {
      in.base = centroids(launcher, pass_.updates);
      kernel.base_may_underflow = 1;
    }
    selector_.run(launcher, in, assign_calls(launcher, kernel), {0, launcher->items.size()});
    if (launcher->items.empty()) pack_changes(launcher, 0);
  }

  void conclude(const KernelLauncher& launcher) { resident_ ? update(launcher) : send(launcher); }

 private:
  static constexpr std::size_t most_parcel_bytes = std::size_t{8} << 20;

  std::size_t record_bytes() const { return (stride_ + 1) * sizeof(Word); }
  /// With `width` values for each cluster.
  _cl_mem* scratch(const KernelLauncher& launcher, std::size_t index, std::size_t width) const {
    return launcher->scratch(index, k_ * width * value_bytes_);
  }
  _cl_mem* centroids(const KernelLauncher& launcher, std::uint32_t updates) const {
    return scratch(launcher, centroids_scratch + updates % 2, selector_.shape().dims);
  }
  /// A work-item to an item, and a group's worth to each cluster.
  Tuning tuning() const {
    Tuning plain = selector_.tuning();
    plain.items_per_work_item = 1;
    return plain;
  }
  std::size_t groups(std::size_t count) const { return count * selector_.tuning().group_size; }

  void clear(const KernelLauncher& launcher, _cl_mem* buffer, std::size_t bytes,
             std::uint32_t count) const {
    const auto size = static_cast<std::uint32_t>(bytes / sizeof(std::uint32_t));
    launcher.run(assign_cl::ClearWords{.words = buffer, .size = size, .count = count}, tuning(),
                 std::size_t{size} * count);
  }

  bool can_reside(const KernelLauncher& launcher) const {
    try {
      if (given_.cosine && !scales_to_unit(selector_.device())) return false;
      if (given_.cosine) trusted(launcher, selector_.device(), true);
      if (!updates_exactly(launcher, selector_.shape(), tuning(), check_scratch)) {
        launcher->warn("leaves the centroids to the host: its means were wrong in a test");
        return false;
      }
      for (const std::uint32_t turn : {0, 1}) {
        centroids(launcher, turn);
        scratch(launcher, drift_scratch + turn, 1);
      }
      return true;
    } catch (const Unfit& why) {
      launcher->inform(std::string("leaves the centroids to the host: ") + why.what());
      for (std::size_t index = drift_scratch; index < check_scratch + update_check_scratch_used;
           ++index)
        launcher->scratch(index, 0);
      return false;
    }
  }

  void begin(const KernelLauncher& launcher, LloydPass pass) {
    pass_ = pass;
    if (pass.resident != 0 && pass.updates > 0) return;
    resident_ = pass.resident != 0 && can_reside(launcher);
    if (!std::exchange(sums_are_zero_, false)) clear(launcher, sums_, stride_ * sizeof(Word), k_);
    if (resident_) clear(launcher, scratch(launcher, drift_scratch, 1), value_bytes_, k_);
  }

  void update(const KernelLauncher& launcher) const {
    const assign_cl::Assign& assign = given_.assign;
    _cl_mem* steps = scratch(launcher, steps_scratch, 1);
    launcher.run(
        assign_cl::MoveCentroids{
            .sums = sums_,
            .k = k_,
            .bits = assign.bits,
            .weight_at = assign.weight_at,
            .rows_at = assign.rows_at,
            .units = assign.units,
            .cosine = given_.cosine ? 1 : 0,
            .centroids = pass_.updates > 0 ? centroids(launcher, pass_.updates) : given_.in.base,
            .moved = centroids(launcher, pass_.updates + 1),
            .steps = steps,
            .report = given_.report},
        tuning(), groups(k_));
    launcher.run(
        assign_cl::AddDrift{.steps = steps, .k = k_, .drift = scratch(launcher, drift_scratch, 1)},
        tuning(), groups(1));
  }

  void pack_changes(const KernelLauncher& launcher, std::uint32_t k) const {
    clear(launcher, parcel_, sizeof(Word), 1);
    launcher.run(assign_cl::PackChanges{.sums = sums_,
                                        .k = k,
                                        .stride = stride_,
                                        .parcel = parcel_,
                                        .room = static_cast<std::uint32_t>(parcel_room_)},
                 tuning(), groups(k));
  }

  /// A parcel's count lands on the last word of the one before, which is then put back.
  void send(const KernelLauncher& launcher) {
    // Reading this much takes no longer than asking how much there is.
    constexpr std::size_t small_bytes = std::size_t{64} << 10;
    const std::size_t record = stride_ + 1;
    if (records_.size() == 0) records_ = SharedArray<Word>(k_ * record + 1);
    std::size_t received = 0;
    for (std::size_t changed = k_; changed > 0;) {
      pack_changes(launcher, k_);
      Word* landing = &records_[received * record];
      const Word covered = *landing;
      const auto read = [&](std::size_t count) {
        launcher->read(parcel_, std::as_writable_bytes(std::span(landing, 1 + count * record)));
      };
      const std::size_t most = std::min(parcel_room_, changed);
      const std::size_t guess = k_ * record_bytes() <= small_bytes ? most : 0;
      read(guess);
      changed = static_cast<std::size_t>(*landing);
      const std::size_t taken = std::min(changed, most);
      if (taken > guess) read(taken);
      *landing = covered;
      received += taken;
      changed -= taken;
    }
    sums_are_zero_ = true;
    given_.mailbox->post({pass_.number, received, records_});
  }

  KernelSelector selector_;
  LloydArguments given_;
  std::uint32_t k_;
  std::uint32_t stride_;
  std::size_t value_bytes_;
  std::size_t parcel_room_;  ///< In clusters.
  _cl_mem* sums_ = nullptr;
  _cl_mem* parcel_ = nullptr;
  SharedArray<Word> records_;
  LloydPass pass_;
  bool resident_ = false;
  bool sums_are_zero_ = false;
};

}  // namespace

void Mailbox::post(Parcel parcel) {
  const std::lock_guard lock(mutex_);
  parcels_.push_back(std::move(parcel));
}

std::vector<Parcel> Mailbox::take(std::uint32_t pass) {
  const std::lock_guard lock(mutex_);
  std::erase_if(parcels_, [pass](const Parcel& parcel) { return parcel.pass != pass; });
  return std::exchange(parcels_, {});
}

DeviceBody lloyd_body(const ProgramShape& shape, const LloydArguments& arguments) {
  std::vector<Array> arrays = arrays_of(arguments.in, arguments.assign);
  arrays.insert(arrays.end(), {arguments.pass, arguments.report.array()});
  return concluding(assign_cl::source, arrays, [=](const DeviceInfo& device) {
    return std::make_shared<DeviceLloyd>(shape, device, arguments);
  });
}

DeviceBody assign_warm_up(const ProgramShape& shape, bool weighted) {
  return lloyd_body(assign_shape(shape, weighted),
                    {.in = {.rows = no_buffer, .base = no_buffer, .frame = no_buffer},
                     .assign = {.base_may_underflow = 0,
                                .cold = 0,
                                .labels = no_buffer,
                                .weights = no_buffer,
                                .bits = 0U,
                                .weight_at = 0U,
                                .rows_at = 0U,
                                .units = no_buffer,
                                .changes = no_buffer,
                                .bounds = no_buffer,
                                .drift = no_buffer},
                     .pass = Scalar(LloydPass()),
                     .report = no_buffer});
}

std::function<void(const Launch&)> read_centroids(std::uint32_t updates,
                                                  const SharedArray<std::byte>& into) {
  return [=](const Launch& launch) {
    launch.read(launch.scratch(centroids_scratch + updates % 2, into.size()), into);
  };
}

}  // namespace coexec
