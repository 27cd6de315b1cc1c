// Whether a device is running whole iterations, and how far the host has fallen behind it.
//
// A stay begins with a cold pass, and is followed by one. So only centroids ever have to come back.
// If they cannot, the host repeats the updates that it has missed.
#pragma once

#include <chrono>
#include <utility>

#include <coexec/runtime.hpp>

#include "apps/common/back_off.hpp"
#include "kernels/kmeans/device_lloyd.hpp"

namespace coexec::kmeans {

inline double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

class Residence {
 public:
  /// Unless `possible`, there is never a stay.
  Residence(const Runtime& runtime, bool doubles, bool possible);

  /// Fills in what the device's body shares with it.
  LloydArguments arguments(const Operands& in, const assign_cl::Assign& assign, bool cosine) const {
    return {in, assign, pass_, report_, cosine, mailbox_};
  }

  bool active() const { return active_; }
  /// Updates that the host's centroids lack.
  std::size_t arrears() const { return arrears_; }
  /// The host is to make them now.
  std::size_t take_arrears() { return std::exchange(arrears_, 0); }
  /// What the host has spent on an iteration outside its pass, which a stay would save.
  void host_took(double seconds) { host_seconds_ += seconds; }

  /// Before a pass that `more` are expected to follow. If a stay begins, the pass must be cold.
  bool try_to_begin(Loop& loop, std::size_t more);
  /// From LoopOptions::begin.
  void begin_pass(bool cold);
  /// What the devices have sent, which is nothing if the stay goes on.
  std::vector<Parcel> end_pass(const PassStats& stats);
  /// After a pass of a stay. Unless that is left to the host, the update counts as made.
  UpdateReport update();
  /// Whether so much would be lost with the device that the centroids should be fetched.
  bool wants_fetch() const;
  /// Brings the host's centroids up to date, or else ends the stay.
  void fetch(std::span<std::byte> centroids);
  /// The next pass must be cold.
  void end();
  /// For another start.
  void reset();

 private:
  using Clock = std::chrono::steady_clock;

  bool doubles_;
  bool possible_;
  Scalar<LloydPass> pass_{LloydPass()};
  Partial<Word> report_;
  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  Loop* loop_ = nullptr;
  bool active_ = false;
  bool fresh_ = true;  ///< The next pass is cold in any case.
  std::uint32_t passes_ = 0;
  std::uint32_t updates_ = 0;  ///< In this stay.
  std::size_t arrears_ = 0;
  double host_seconds_ = 0;
  BackOff resting_{64};
  Clock::time_point fetched_;
};

}  // namespace coexec::kmeans
