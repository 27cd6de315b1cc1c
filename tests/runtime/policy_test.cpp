// The automatic policy against the best fixed split, on simulated machines.
#include <gtest/gtest.h>

#include <cmath>

#include "tests/runtime/simulation.hpp"

namespace coexec::test {
namespace {

constexpr std::array speeds{0.1, 0.3, 1.0, 3.0, 10.0, 100.0};

double auto_over_best(const Machine& machine, std::size_t passes = 100) {
  return total_seconds(simulate(machine, Split::automatic(), passes)) /
         best_fixed_seconds(machine, passes);
}

/// Tries one device of every speed, on the machine that `alter` makes.
void expect_within(double ratio, const std::function<void(Machine&)>& alter,
                   std::size_t passes = 100) {
  for (const double speed : speeds) {
    Machine machine{.devices = {{.speed = speed, .launch = 1e-4}}};
    alter(machine);
    EXPECT_LE(auto_over_best(machine, passes), ratio) << "speed " << speed;
  }
}

std::vector<SimulatedPass> run_auto(const Machine& machine, std::size_t passes) {
  return simulate(machine, Split::automatic(), passes);
}

TEST(AutoPolicy, AnySpeed) {
  expect_within(1.05, [](Machine&) {});
}

TEST(AutoPolicy, LaunchCosts) {
  for (const double launch : {1e-3, 1e-2, 0.1, 0.5, 2.0}) {
    SCOPED_TRACE(launch);
    expect_within(1.05, [&](Machine& machine) { machine.devices[0].launch = launch; });
  }
}

TEST(AutoPolicy, ASlowBus) {
  for (const double upload : {1.0, 10.0, 1000.0}) {
    SCOPED_TRACE(upload);
    expect_within(1.05, [&](Machine& machine) { machine.devices[0].upload = upload; });
  }
}

TEST(AutoPolicy, ALateStart) {
  for (const double ready_at : {0.5, 20.5, 1000.0}) {
    SCOPED_TRACE(ready_at);
    expect_within(1.05, [&](Machine& machine) { machine.devices[0].ready_at = ready_at; });
  }
}

TEST(AutoPolicy, Noise) {
  expect_within(1.05, [](Machine& machine) { machine.noise = 0.1; });
}

TEST(AutoPolicy, UnevenItems) {
  const std::array<double (*)(double), 3> costs{
      [](double at) { return 2 * at; }, [](double at) { return 3 * (1 - at) * (1 - at); },
      [](double at) { return std::abs(at - 0.5) < 0.1 ? 4.6 : 0.1; }};
  for (const auto cost : costs) {
    expect_within(1.05, [&](Machine& machine) { machine.cost = cost; });
  }
}

TEST(AutoPolicy, BeatsEveryFixedSplitWhenASideSlowsDown) {
  for (const std::size_t slow : {0, 1}) {
    for (const double speed : {0.3, 1.0, 3.0, 10.0}) {
      Machine machine{.devices = {{.speed = speed, .launch = 1e-4}}};
      machine.slowdown = [=](std::size_t side, std::size_t pass) {
        return side == slow && pass >= 50 ? 3 : 1;
      };
      EXPECT_LT(auto_over_best(machine), 1) << "side " << slow << ", speed " << speed;
    }
    expect_within(1.05, [=](Machine& machine) {
      machine.slowdown = [=](std::size_t side, std::size_t pass) {
        return side == slow && pass >= 50 ? 3 : 1;
      };
    });
  }
}

TEST(AutoPolicy, ManyDevicesAndWorkers) {
  for (const unsigned workers : {1, 128}) {
    for (const std::size_t devices : {1, 2, 8}) {
      SCOPED_TRACE(testing::Message() << workers << " workers, " << devices << " devices");
      expect_within(1.05, [=](Machine& machine) {
        machine.workers = workers;
        machine.chunks = std::max(1024U, 128 * workers);
        machine.noise = 0.1;
        while (machine.devices.size() < devices) {
          machine.devices.push_back(machine.devices.back());
          machine.devices.back().speed *= 0.7;
        }
      });
    }
  }
}

TEST(AutoPolicy, AFeederThatSpinsCostsAWorker) {
  expect_within(1.05, [](Machine& machine) { machine.devices[0].spins = true; });
}

TEST(AutoPolicy, SidesThatOnlySlowEachOtherDoNotShare) {
  for (const double speed : {0.1, 0.3, 3.0, 10.0}) {
    const Machine machine{.devices = {{.speed = speed, .launch = 1e-4}}, .contention = 1.5};
    EXPECT_LE(auto_over_best(machine), 1.05) << "speed " << speed;
  }
}

TEST(AutoPolicy, BalancesASinglePass) {
  for (const double speed : {0.3, 1.0, 3.0}) {
    Machine machine{.devices = {{.speed = speed, .launch = 1e-4, .upload = 0.5}}};
    EXPECT_LE(auto_over_best(machine, 1), 1.05) << "speed " << speed;
    machine.cost = [](double at) { return 2 * at; };
    EXPECT_LE(auto_over_best(machine, 1), 1.05) << "uneven, speed " << speed;
  }
}

TEST(AutoPolicy, SettlesInThreePassesAndIgnoresASpike) {
  for (const double speed : speeds) {
    Machine machine{.devices = {{.speed = speed, .launch = 1e-4}}};
    machine.slowdown = [](std::size_t side, std::size_t pass) {
      return side == 1 && pass == 6 ? 5 : 1;
    };
    const std::vector<SimulatedPass> passes = run_auto(machine, 9);
    // Now and then a pass tries one side alone.
    const bool trial = passes[7].planned_share == 0 || passes[7].planned_share == 100;
    for (const std::size_t pass : {2, trial ? 8 : 7}) {
      EXPECT_NEAR(passes[pass].planned_share, 100 * speed / (1 + speed), 2) << speed << " " << pass;
    }
  }
}

TEST(AutoPolicy, AUselessDeviceGetsNothingUntilAProbeFindsItFast) {
  Machine machine{.devices = {{.speed = 3, .launch = 1e-4}}};
  machine.slowdown = [](std::size_t side, std::size_t pass) {
    return side == 1 && pass < 40 ? 5000 : 1;
  };
  const std::vector<SimulatedPass> passes = run_auto(machine, 120);
  EXPECT_GT(std::count_if(passes.begin(), passes.begin() + 40,
                          [](const SimulatedPass& pass) { return pass.device_share == 0; }),
            35);
  EXPECT_NEAR(passes.back().device_share, 75, 3);
}

TEST(AutoPolicy, ADeviceWhoseFirstLaunchesAreSlowIsSoonTriedAgain) {
  Machine machine{.devices = {{.speed = 0.5, .launch = 0.02}}};
  machine.slowdown = [](std::size_t side, std::size_t pass) {
    return side == 1 && pass < 3 ? 10 : 1;
  };
  EXPECT_NEAR(run_auto(machine, 38)[25].device_share, 33, 3);
}

TEST(AutoPolicy, OneBadTimingDoesNotShutTheCpuOutForEver) {
  Machine machine{.devices = {{.launch = 1e-4}}};
  machine.slowdown = [](std::size_t side, std::size_t pass) {
    return side == 0 && pass == 0 ? 280 : 1;
  };
  const std::vector<SimulatedPass> passes = run_auto(machine, 400);
  EXPECT_EQ(passes[1].device_share, 100);
  EXPECT_LT(passes.back().seconds + passes.end()[-2].seconds, 1.6);
}

TEST(AutoPolicy, EightFastUnequalDevicesOnASlowBus) {
  for (const bool one_bus : {false, true}) {
    for (const double speed : {10.0, 30.0, 100.0}) {
      for (const double upload : {0.3, 1.0, 3.0, 10.0}) {
        for (const double noise : {0.0, 0.1}) {
          Machine machine{
              .workers = 16, .devices = {}, .chunks = 2048, .noise = noise, .one_bus = one_bus};
          // In no order of speed.
          for (const int rank : {3, 0, 6, 1, 7, 4, 2, 5}) {
            machine.devices.push_back({.speed = speed * std::pow(0.7, rank),
                                       .launch = 1e-4,
                                       .upload = upload,
                                       .copiers = 1});
          }
          EXPECT_LE(auto_over_best(machine), 1.1) << "speed " << speed << ", upload " << upload
                                                  << ", noise " << noise << ", one bus " << one_bus;
        }
      }
    }
  }
}

/// In seconds. Uploads keep `copiers` of the 16 cores busy.
Machine paced(double cpu, double speed, double upload, unsigned copiers) {
  return {.workers = 16,
          .devices = {{.speed = speed, .launch = 30e-6, .upload = upload, .copiers = copiers}},
          .chunks = 2048,
          .bandwidth_taken = 0.4 * copiers / 16,
          .slowdown = [cpu](auto, auto) { return cpu; }};
}

TEST(AutoPolicy, KeepsUpWithTheBetterSideWhateverTheJob) {
  for (const double cpu : {0.005, 0.03, 0.2}) {
    for (const double speed : {1.0, 3.0, 10.0, 30.0, 100.0}) {
      for (const double upload : {0.004, 0.04, 0.4}) {
        for (const std::size_t passes : {4, 20, 200}) {
          for (const unsigned copiers : {4, 16}) {
            const Machine machine = paced(cpu, speed, upload, copiers);
            const auto seconds = [&](Split split) {
              return total_seconds(simulate(machine, split, passes));
            };
            const auto [on_cpu, on_device, shared] = std::tuple(
                seconds(Split::fixed(0)), seconds(Split::fixed(100)), seconds(Split::automatic()));
            SCOPED_TRACE(testing::Message()
                         << cpu << " s, speed " << speed << ", upload " << upload << ", " << passes
                         << " passes, " << copiers << " copiers");
            const double better = std::min(on_cpu, on_device);
            EXPECT_LE(shared / better, better < 0.05 ? 1.1 : 1.05);
            // Where uploads take the workers' cores, the two rates cannot be added.
            if (speed <= 3 && upload < 0.1 * on_cpu) {
              EXPECT_GE(1 / shared / (1 / on_cpu + 1 / on_device), 0.9);
            }
          }
        }
      }
    }
  }
}

// Here the choice rests on timings that are a few percent out.
TEST(AutoPolicy, LosesLittleWhereAMoveBarelyRepaysItself) {
  const Machine machine = paced(0.03, 100, 0.4, 16);
  for (std::size_t passes = 10; passes < 24; ++passes) {
    const auto seconds = [&](Split split) {
      return total_seconds(simulate(machine, split, passes));
    };
    EXPECT_LE(seconds(Split::automatic()) /
                  std::min(seconds(Split::fixed(0)), seconds(Split::fixed(100))),
              1.15)
        << passes;
  }
}

TEST(AutoPolicy, MovesAllTheRowsAtOnceOrNone) {
  const Machine machine = paced(0.1, 30, 0.5, 16);
  const std::vector<SimulatedPass> passes = run_auto(machine, 50);
  EXPECT_GT(passes[0].moved_share, 85);
  EXPECT_GT(passes[0].moved_share + passes[1].moved_share, 96);
  for (const SimulatedPass& pass : run_auto(machine, 3)) EXPECT_EQ(pass.moved_share, 0);
}

TEST(AutoPolicy, AFastDeviceTakesEverythingAndProbesCostAHundredth) {
  const Machine machine = paced(0.1, 30, 0.05, 16);
  std::vector<SimulatedPass> passes = run_auto(machine, 402);
  passes.erase(passes.begin(), passes.begin() + 2);
  const auto probes =
      std::ranges::count_if(passes, [](const auto& pass) { return pass.device_share < 100; });
  EXPECT_GT(probes, 0);
  EXPECT_LT(probes, 10);
  EXPECT_LE(total_seconds(passes), 1.01 * 400 * (0.1 / 30 + 30e-6));
}

TEST(AutoPolicy, ASecondLoopStartsFromWhatTheFirstLearnt) {
  for (const double speed : {1.0, 3.0, 30.0}) {
    Machine machine = paced(0.1, speed, 0.05, 16);
    machine.second_loop = 10;
    EXPECT_NEAR(run_auto(machine, 11)[10].planned_share,
                speed > 10 ? 100 : 100 * speed / (1 + speed), 2);
  }
}

TEST(AutoPolicy, CallsTheWorkersWhenTheFirstLoopWasNoGuide) {
  Machine machine = paced(1, 30, 0.05, 16);
  machine.second_loop = 10;
  machine.slowdown = [](std::size_t side, std::size_t pass) {
    return side == 1 && pass == 10 ? 300 : 1;
  };
  const SimulatedPass pass = run_auto(machine, 11)[10];
  EXPECT_EQ(pass.planned_share, 100);
  EXPECT_LE(pass.seconds, 1.05);
}

TEST(QueuePolicy, BalancesWithNoPlan) {
  const SimulatedPass pass = simulate({.devices = {{.speed = 3}}}, Split::queue(), 1)[0];
  EXPECT_EQ(pass.planned_share, 0);
  EXPECT_NEAR(pass.device_share, 75, 1);
}

}  // namespace
}  // namespace coexec::test
