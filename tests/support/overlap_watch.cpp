#include "tests/support/overlap_watch.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>

namespace coexec::test {
namespace {

struct Region {
  std::size_t allocation = 0;
  std::size_t begin = 0;
  std::size_t end = 0;

  bool meets(const Region& other) const {
    return allocation == other.allocation && begin < other.end && other.begin < end;
  }
};

/// For each queue, how many of its commands are sure to have ended.
using VectorClock = std::map<cl_command_queue, std::size_t>;

void join(VectorClock& into, const VectorClock& from) {
  for (const auto& [queue, count] : from) into[queue] = std::max(into[queue], count);
}

struct Use {
  const char* name = nullptr;
  cl_command_queue queue = nullptr;
  std::size_t place = 0;
  Region region;
  bool writes = false;
};

struct History {
  std::size_t allocations = 0;
  std::map<cl_mem, Region> regions;
  std::map<cl_kernel, std::map<cl_uint, cl_mem>> arguments;
  VectorClock host;
  std::map<cl_command_queue, VectorClock> queues;
  std::map<cl_event, VectorClock> events;
  std::vector<Use> uses;
  std::vector<std::string> overlaps;
  std::size_t near_misses = 0;
  std::size_t early_parts = 0;
};

std::mutex history_mutex;
std::optional<History> history;

template <class Action>
void with_history(Action action) {
  const std::lock_guard lock(history_mutex);
  if (history) action(*history);
}

}  // namespace

OverlapWatch::OverlapWatch() {
  const std::lock_guard lock(history_mutex);
  history.emplace();
}

OverlapWatch::~OverlapWatch() {
  const std::lock_guard lock(history_mutex);
  history.reset();
}

// NOLINTBEGIN(readability-convert-member-functions-to-static): they mean nothing without a watch.
std::vector<std::string> OverlapWatch::overlaps() const {
  std::vector<std::string> found;
  with_history([&](const History& seen) { found = seen.overlaps; });
  return found;
}

std::size_t OverlapWatch::near_misses() const {
  std::size_t count = 0;
  with_history([&](const History& seen) { count = seen.near_misses; });
  return count;
}

std::size_t OverlapWatch::early_parts() const {
  std::size_t count = 0;
  with_history([&](const History& seen) { count = seen.early_parts; });
  return count;
}
// NOLINTEND(readability-convert-member-functions-to-static)

void watched::made(cl_mem buffer, std::size_t bytes, cl_mem parent, std::size_t offset) {
  with_history([&](History& seen) {
    const std::size_t allocation =
        parent != nullptr ? seen.regions[parent].allocation : ++seen.allocations;
    const auto named = [&](const Use& use) { return use.region.allocation == allocation; };
    if (parent != nullptr && std::ranges::none_of(seen.uses, named)) ++seen.early_parts;
    seen.regions[buffer] = {allocation, offset, offset + bytes};
  });
}

void watched::given(cl_kernel kernel, cl_uint index, std::span<const std::byte> value) {
  with_history([&](History& seen) {
    cl_mem buffer = nullptr;
    if (value.size() == sizeof(void*)) std::memcpy(&buffer, value.data(), value.size());
    // Arguments are set in order, and a new kernel may have an old one's address.
    if (index == 0) seen.arguments[kernel].clear();
    seen.arguments[kernel][index] = buffer;
  });
}

void watched::enqueued(const Command& command, cl_event event) {
  with_history([&](History& seen) {
    VectorClock& clock = seen.queues[command.queue];
    join(clock, seen.host);
    for (cl_event earlier : command.after) join(clock, seen.events[earlier]);

    std::map<cl_mem, bool> written{{command.reads, false}};
    written[command.writes] = true;
    for (const auto& [index, buffer] : seen.arguments[command.kernel]) written[buffer] = true;
    for (const auto& [buffer, writes] : written) {
      if (buffer == nullptr || !seen.regions.contains(buffer)) continue;
      const Use use{command.name, command.queue, clock[command.queue], seen.regions[buffer],
                    writes};
      for (const Use& other : seen.uses) {
        if (other.place < clock[other.queue] || other.region.allocation != use.region.allocation ||
            !(other.writes || writes)) {
          continue;
        }
        if (other.region.meets(use.region)) {
          seen.overlaps.push_back(std::string(use.name) + " beside " + other.name);
        } else if (other.queue != use.queue) {
          ++seen.near_misses;
        }
      }
      seen.uses.push_back(use);
    }
    ++clock[command.queue];
    seen.events[event] = clock;
  });
}

void watched::ended(cl_event event) {
  with_history([&](History& seen) { join(seen.host, seen.events[event]); });
}

}  // namespace coexec::test
