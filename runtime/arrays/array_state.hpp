// What an Array handle refers to: the host's side of an array, and where a cache's items live.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include <coexec/array.hpp>

#include "runtime/arrays/coherence_directory.hpp"
#include "runtime/base/copy_pool.hpp"

namespace coexec::detail {

using Arrays = std::vector<std::shared_ptr<ArrayState>>;

/// What the roles of one mirror share. Swapping two mirrors changes it under them.
struct MirrorState {
  std::shared_ptr<ArrayState> storage;  ///< The host's copy, as one piece.
};

struct ArrayState {
 public:
  ArrayState(ArraySpec spec, unsigned workers);

  Role role() const { return spec_.role; }
  bool per_item() const;
  std::size_t items() const { return spec_.elements / spec_.per_item; }
  std::size_t item_bytes() const { return spec_.per_item * spec_.element_bytes; }
  std::size_t bytes() const { return spec_.elements * spec_.element_bytes; }
  std::size_t halo() const { return spec_.halo; }
  std::size_t element_bytes() const { return spec_.element_bytes; }
  bool real() const { return spec_.real; }
  bool written() const {
    return role() != Role::input && role() != Role::broadcast && role() != Role::scalar;
  }
  /// Whether the host has no copy of it, and so no item().
  bool produced() const { return spec_.produce != nullptr; }
  std::byte* item(std::size_t index) const;
  /// Copies the host's bytes from `offset` on, or produces them. They are whole elements.
  void copy_out(std::size_t offset, std::span<std::byte> out, CopyPool& copy_pool) const;
  /// The bytes that a chunk of `items` reads or writes.
  Range bytes_for(Range items) const;
  /// Null unless it is a role of a mirror.
  const std::shared_ptr<MirrorState>& mirror() const { return spec_.mirror; }
  /// The same memory as one piece, which is how a device holds it for a whole-array kernel.
  const std::shared_ptr<ArrayState>& whole() const;
  /// The items that a chunk of `items` reads.
  Range window(Range items) const;

  /// From 1.
  std::uint64_t version() const { return version_; }
  void changed();

  /// An input: a device's speed against the CPU, in the last loop over it to time both. Or 0.
  double speed_of(Location device) const;
  void set_speed(Location device, double speed);

  // A cache. Each filled item is on the host or on exactly one device.

  bool filled(Range items) const;
  void fill(Range items);
  void drop();
  /// For an input, it has the items that each device has been given since it last changed.
  CoherenceDirectory& directory() { return directory_; }

  // A partial. Accumulators are made and reset when first asked for, so unused ones cost nothing.

  unsigned workers() const { return static_cast<unsigned>(accumulators_.size()) - 1; }
  std::span<const std::byte> identity() const { return identity_; }
  /// The merged value is that of worker workers().
  std::span<std::byte> accumulator(unsigned worker);
  void reset_accumulators();
  void merge(const std::byte* contribution, CopyPool* copy_pool = nullptr);
  void merge_workers();

 private:
  struct alignas(64) Accumulator {
    std::shared_ptr<void> memory;
    bool in_use = false;
  };

  ArraySpec spec_;
  std::shared_ptr<ArrayState> whole_;
  std::atomic<std::uint64_t> version_ = 1;
  mutable std::mutex mutex_;
  std::map<Location, double> speeds_;
  Intervals filled_;
  CoherenceDirectory directory_;
  std::vector<std::byte> identity_;
  std::vector<Accumulator> accumulators_;
};

/// Fills `destination` with copies of `pattern`, starting `skip` bytes into the sequence.
void repeat(std::span<const std::byte> pattern, std::size_t skip, std::span<std::byte> destination);

}  // namespace coexec::detail
