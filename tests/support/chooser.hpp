// Seeded choices for property tests.
#pragma once

#include <array>
#include <random>
#include <set>

#include <gtest/gtest.h>

#include "tests/support/environment.hpp"

namespace coexec::test {

class Chooser {
 public:
  explicit Chooser(unsigned seed) : random_(seed) {}

  std::size_t below(std::size_t bound) { return random_() % bound; }
  template <class Choices>
  auto any(const Choices& choices) {
    return choices[below(choices.size())];
  }

  Options schedule(Options options) {
    options.threads = 1 + below(5);
    options.chunk = any(std::array{0, 1, 37, 128});
    options.executor = any(std::array{ExecutorKind::tbb, ExecutorKind::threads});
    return options;
  }

 private:
  std::mt19937 random_;
};

/// Each policy, over each kind of memory in turn.
inline std::vector<Options> every_policy() {
  std::vector<Options> all;
  const std::vector<MemoryKind> kinds = memory_kinds();
  for (const Split split :
       {Split::fixed(100), Split::fixed(37), Split::queue(), Split::automatic()}) {
    all.push_back(on_device(split, kinds[(all.size() + 1) % kinds.size()]));
    all.back().patience = 600;
  }
  return all;
}

/// Shows that devices did work, and through which scorers.
struct Witness : Log {
  Runtime watch(Options options) {
    options.verbosity = 1;
    options.on_pass = [this](const PassStats& pass) {
      if (loop.empty() || pass.loop == loop) on_devices += pass.items - pass.sides[0].items;
    };
    return Runtime(listen(std::move(options)));
  }

  /// `job` checks its own result. Unless the split is fixed, the CPU may finish it before a device
  /// wakes, and then it is run again with a share that the device must take.
  void expect_devices_in(Options schedule, const std::function<void(const Runtime&)>& job) {
    const std::size_t before = on_devices;
    job(watch(schedule));
    if (on_devices == before && schedule.split.policy != Split::Policy::fixed) {
      schedule.split = Split::fixed(100);
      job(watch(schedule));
    }
    EXPECT_GT(on_devices, before) << "no device took part";
  }

  std::set<std::string> scorers() const {
    constexpr std::string_view mark = " through ";
    std::set<std::string> found;
    for (const std::string& line : details) {
      if (line.find(" runs ") != std::string::npos)
        found.insert(line.substr(line.rfind(mark) + mark.size()));
    }
    return found;
  }

  std::string loop;  ///< If given, only its passes count.
  std::size_t on_devices = 0;
};

}  // namespace coexec::test
