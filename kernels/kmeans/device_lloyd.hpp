// The device's half of Lloyd's passes. A device that shares the rows sends the host the sums that
// changed. One that has them all is resident: it keeps the sums, and moves the centroids itself.
#pragma once

#include <mutex>

#include "kernels/kmeans/device.hpp"
#include "kernels/kmeans/device_update.hpp"

namespace coexec {

struct LloydPass {
  std::uint32_t number = 0;  ///< From 1. Each attempt has its own.
  std::uint32_t resident = 0;
  std::uint32_t updates = 0;  ///< That it has made since it became so. At 0 the pass is cold.
};

/// What one device has added to the sums in a pass.
struct Parcel {
  std::uint32_t pass = 0;
  std::size_t clusters = 0;
  SharedArray<Word> records;  ///< From word 1: a cluster's number, and then its words.
};

/// A device that was given up may still post, so each parcel says which pass it is of.
class Mailbox {
 public:
  void post(Parcel parcel);
  /// Drops any others.
  std::vector<Parcel> take(std::uint32_t pass);

 private:
  std::mutex mutex_;
  std::vector<Parcel> parcels_;
};

struct LloydArguments {
  Operands in;
  assign_cl::Assign assign;  ///< Its `changes` are the device's own to give.
  Scalar<LloydPass> pass;
  BufferParameter report;  ///< A partial.
  bool cosine = false;
  std::shared_ptr<Mailbox> mailbox;
};

DeviceBody lloyd_body(const ProgramShape& shape, const LloydArguments& arguments);
/// With no arrays, for a loop of no items. It builds the program of this and of measure_body().
DeviceBody assign_warm_up(const ProgramShape& shape, bool weighted);

/// For Loop::visit(): reads a resident device's centroids, after so many updates.
std::function<void(const Launch&)> read_centroids(std::uint32_t updates,
                                                  const SharedArray<std::byte>& into);

}  // namespace coexec
