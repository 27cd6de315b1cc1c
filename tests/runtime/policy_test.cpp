// The automatic policy against the best fixed split, on simulated machines.
#include <gtest/gtest.h>

#include <cmath>

#include "tests/runtime/simulation.hpp"

namespace coexec::test {
namespace {

constexpr std::array speeds{0.1, 0.3, 1.0, 3.0, 10.0, 100.0};

double auto_over_best(const Machine& machine, std::size_t passes = 100) {
  return total_seconds(machine, Split::automatic(), passes) / best_fixed_seconds(machine, passes);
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
  return simulate(machine, *detail::make_policy(Split::automatic()), passes);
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

TEST(QueuePolicy, BalancesWithNoPlan) {
  const SimulatedPass pass =
      simulate({.devices = {{.speed = 3}}}, *detail::make_policy(Split::queue()), 1)[0];
  EXPECT_EQ(pass.planned_share, 0);
  EXPECT_NEAR(pass.device_share, 75, 1);
}

}  // namespace
}  // namespace coexec::test
