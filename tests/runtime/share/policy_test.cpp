// When a shared kernel is split, and how, against simulated sides in virtual time.
#include "runtime/schedule/chunk_queue.hpp"
#include "runtime/schedule/ledger.hpp"
#include "runtime/schedule/meeting_policy.hpp"
#include "tests/runtime/share/share.hpp"

namespace coexec::test {
namespace {

struct Meeting {
  double cpu_speed = 1;  ///< Against the device.
  /// What the device takes for a chunk, by its place from 0 to 1.
  std::function<double(double)> cost = [](double /*place*/) { return 1e-4; };
  bool confined = false;
};

/// The time that the sum of the rates would give, over that of the fourth pass.
double efficiency_of(const Meeting& meeting) {
  constexpr std::size_t chunks = 256;
  constexpr double launch_seconds = 30e-6;
  const auto work = [&](Range some) {
    double sum = 0;
    for (std::size_t i = some.begin; i < some.end; ++i) sum += meeting.cost(1.0 * i / chunks);
    return sum;
  };
  MeetingPolicy policy;
  policy.confine(meeting.confined);
  const std::vector<Offer> offers(2);
  double end = 0;
  for (int pass = 0; pass < 4; ++pass) {
    ChunkQueue queue(policy, {0, chunks}, policy.plan({{0, chunks}, offers}));
    std::array<double, 2> free{2e-4, 0};
    std::array<std::optional<Claim>, 2> claims;
    Intervals done;
    for (end = 0; std::min(free[0], free[1]) < HUGE_VAL;) {
      const std::size_t side = free[0] < free[1] ? 0 : 1;
      end = free[side];
      claims[side] = queue.next(side, claims[side], end);
      if (!claims[side]) queue.retire(side, end);
      const Range some = claims[side] ? claims[side]->chunks : Range();
      done.add(some);
      free[side] += some.empty()
                        ? HUGE_VAL
                        : launch_seconds + work(some) / (side == 0 ? meeting.cpu_speed : 1);
    }
    EXPECT_TRUE(done.covers({0, chunks}));
    policy.learn(end);
  }
  return work({0, chunks}) / (1 + meeting.cpu_speed) / end;
}

TEST(SharePolicy, TheSidesMeetNearTheSumOfTheirRates) {
  for (const double speed : {0.02, 0.2, 1.0, 5.0}) {
    EXPECT_GT(efficiency_of({speed}), 0.9) << speed;
    EXPECT_GT(efficiency_of({speed, [](double place) { return 4e-4 * place + 1e-6; }}), 0.88)
        << speed;
    EXPECT_GT(efficiency_of({speed, [](double place) { return 4e-4 * (1 - place); }}), 0.88)
        << speed;
    const auto peaked = [](double place) { return std::abs(place - 0.4) < 0.15 ? 1e-3 : 2e-5; };
    EXPECT_GT(efficiency_of({speed, peaked}), 0.85) << speed;
  }
  EXPECT_GT(efficiency_of({.cpu_speed = 0.3, .confined = true}), 0.9);
  EXPECT_GT(efficiency_of({.cpu_speed = 2, .confined = true}), 0.9);
}

struct PassCosts {
  double alone = 0;
  double split = 0;
  double copying = 0;  ///< Within `split`.
};

/// The time of passes 200 to 1,200, over that of the better choice for each.
double regret_of(const std::function<PassCosts(int)>& costs) {
  Ledger ledger;
  double now = 0;
  double spent = 0;
  double least = 0;
  for (int pass = 0; pass < 1200; ++pass) {
    const auto [alone, split, copying] = costs(pass);
    const bool timed = !ledger.excuses(1, now);
    const bool splits = timed && ledger.wants_to_split(1) && ledger.repays(1, copying / 4);
    if (splits) ledger.ran_split(1, {split, copying, 2 * (split - copying)});
    if (timed && !splits) ledger.ran_alone(1, alone);
    now += splits ? split : alone;
    spent += pass < 200 ? 0 : splits ? split : alone;
    least += pass < 200 ? 0 : std::min(alone, split);
  }
  return spent / least;
}

TEST(SharePolicy, SplittingGoesOnOnlyWhereItPays) {
  for (const PassCosts costs : {PassCosts{0.02, 0.011, 0.001},
                                {0.02, 0.004, 0},
                                {0.02, 0.021, 0.001},
                                {0.02, 0.03, 0.02},
                                {0.02, 0.2, 0.001},
                                {0.02, 0.5, 0.49},
                                {1e-4, 5e-4, 0}})
    EXPECT_LT(regret_of([&](int /*pass*/) { return costs; }), 1.04) << costs.split;
}

TEST(SharePolicy, ADriverThatCompilesOrABusyMachineIsForgiven) {
  EXPECT_LT(
      regret_of([](int pass) {
        return PassCosts{pass == 0 ? 0.8 : 0.02, pass < 5 || pass % 100 < 2 ? 0.03 : 0.011, 0.001};
      }),
      1.06);
}

TEST(SharePolicy, AChangeEitherWayIsFollowed) {
  for (const bool pays_first : {true, false}) {
    EXPECT_LT(regret_of([&](int pass) {
                return PassCosts{0.02, (pass < 600) == pays_first ? 0.011 : 0.025, 0.001};
              }),
              1.05);
  }
}

TEST(SharePolicy, WinsDoNotHideTheLossesBetweenThem) {
  Ledger ledger;
  double spent = 0;
  for (int pass = 0, splits = 0; pass < 3000; ++pass) {
    const bool split = ledger.wants_to_split(1);
    const double seconds = !split ? 0.02 : ++splits % 2 == 0 ? 0.06 : 0.012;
    split ? ledger.ran_split(1, {seconds, 0, 1}) : ledger.ran_alone(1, seconds);
    spent += seconds;
  }
  EXPECT_LT(spent, 1.05 * 3000 * 0.02);
}

TEST(SharePolicy, PassesThatAreEnqueuedAllAtOnceCountTowardsTheBuilds) {
  Ledger ledger;
  ledger.ran_alone(1, 0.03);
  ledger.ran_alone(1, 0.03);
  EXPECT_FALSE(ledger.excuses(1, 0));
  int excused = 0;
  while (excused < 1000 && ledger.excuses(1, 0)) ++excused;
  EXPECT_EQ(excused, 7);
  EXPECT_TRUE(ledger.wants_to_split(1));
}

// As in a search of a graph: a light pass is quicker than the last heavy one, and yet a loss.
TEST(SharePolicy, PassesThatVaryWithTheirDataDoNotLookLikeWins) {
  EXPECT_LT(regret_of([](int pass) {
              const double alone = pass % 10 < 3 ? 0.02 : 0.001;
              return PassCosts{alone, 0.01 + alone / 2, 0.01};
            }),
            1.05);
}

}  // namespace
}  // namespace coexec::test
