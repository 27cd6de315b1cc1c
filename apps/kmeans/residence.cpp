#include "apps/kmeans/residence.hpp"

namespace coexec::kmeans {

Residence::Residence(const Runtime& runtime, bool doubles, bool possible)
    : doubles_(doubles),
      possible_(possible),
      report_(runtime.partial<Word>(UpdateReport::words(doubles))) {}

bool Residence::try_to_begin(Loop& loop, std::size_t more) {
  // Fewer would not repay a cold pass.
  constexpr std::size_t fewest_passes = 4;
  const double saved = std::exchange(host_seconds_, 0);
  if (active_ || !possible_ || arrears_ > 0 || more < (fresh_ ? 1 : fewest_passes)) return false;
  if (resting_.wait() > 0) {
    resting_.turn(true);
    return false;
  }
  if (!loop.pin(saved)) return false;
  loop_ = &loop;
  active_ = fresh_ = true;
  updates_ = 0;
  fetched_ = Clock::now();
  return true;
}

void Residence::begin_pass(bool cold) {
  if (!std::exchange(fresh_, false) && cold) end();
  pass_.set({++passes_, active_ ? 1U : 0U, updates_});
}

std::vector<Parcel> Residence::end_pass(const PassStats& stats) {
  std::vector<Parcel> parcels = mailbox_->take(passes_);
  if (active_ && (!parcels.empty() || stats.device_share == 0)) {
    possible_ = parcels.empty();
    end();
  }
  return parcels;
}

UpdateReport Residence::update() {
  const UpdateReport report(report_.result(), doubles_);
  if (report.left_to_host) {
    resting_.turn(true);
  } else {
    ++updates_;
    ++arrears_;
  }
  return report;
}

bool Residence::wants_fetch() const { return seconds_since(fetched_) > 1; }

void Residence::fetch(std::span<std::byte> centroids) {
  if (!active_ || arrears_ == 0) return;
  const SharedArray<std::byte> landing(centroids.size());
  if (!loop_->visit(read_centroids(updates_, landing))) return end();
  std::ranges::copy(landing, centroids.begin());
  arrears_ = 0;
  fetched_ = Clock::now();
}

void Residence::end() {
  if (std::exchange(active_, false)) loop_->unpin();
}

void Residence::reset() {
  end();
  arrears_ = 0;
  fresh_ = true;
  resting_.turn(false);
}

}  // namespace coexec::kmeans
