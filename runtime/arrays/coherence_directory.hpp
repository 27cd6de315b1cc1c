// Which parts of an array are valid where. It moves nothing, and knows devices only by number.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>

#include "runtime/base/intervals.hpp"

namespace coexec::detail {

/// The host, or a device. No two devices of a process have the same, even one after the other.
using Location = std::uint64_t;
constexpr Location host_location = 0;

/// Any thread may use it.
class CoherenceDirectory {
 public:
  struct Gap {
    std::vector<std::pair<Location, Range>>
        sources;  ///< Each with the first run of it that it has.
  };

  void clear() {
    const std::lock_guard lock(mutex_);
    valid_.clear();
  }

  void copied_to(Location location, Range part) {
    const std::lock_guard lock(mutex_);
    valid_[location].add(part);
  }

  /// Every other copy of `part` is then stale.
  void written_at(Location location, Range part) {
    const std::lock_guard lock(mutex_);
    for (auto& [other, valid] : valid_) valid.remove(part);
    valid_[location].add(part);
  }

  void spoiled_at(Location location, Range part) {
    const std::lock_guard lock(mutex_);
    valid_[location].remove(part);
  }

  Intervals valid_at(Location location) const {
    const std::lock_guard lock(mutex_);
    const auto found = valid_.find(location);
    return found != valid_.end() ? found->second : Intervals();
  }

  std::vector<Range> missing_at(Location location, Range part) const {
    return valid_at(location).missing(part);
  }

  /// The first run of `part` that the host lacks, if any. It is one look, since a gap that another
  /// thread fills and then writes would seem to have no source.
  std::optional<Gap> first_gap(Range part) const {
    const std::lock_guard lock(mutex_);
    const auto host = valid_.find(host_location);
    const std::vector<Range> gaps =
        (host != valid_.end() ? host->second : Intervals()).missing(part);
    if (gaps.empty()) return std::nullopt;
    Gap gap;
    for (const auto& [location, valid] : valid_) {
      if (valid.count(gaps[0]) > 0) gap.sources.emplace_back(location, valid.within(gaps[0])[0]);
    }
    return gap;
  }

  /// Where, apart from the host, any of `part` is valid.
  std::vector<Location> holders(Range part) const {
    const std::lock_guard lock(mutex_);
    std::vector<Location> found;
    for (const auto& [location, valid] : valid_) {
      if (location != host_location && valid.count(part) > 0) found.push_back(location);
    }
    return found;
  }

 private:
  mutable std::mutex mutex_;
  std::map<Location, Intervals> valid_;
};

}  // namespace coexec::detail
