#include "apps/distributed/balancer.hpp"

#include <array>
#include <cmath>
#include <random>

#include <gtest/gtest.h>

namespace coexec::test {
namespace {

/// The shares after ten passes, on ranks that do this many rows a second.
Shares settle(Shares shares, const std::vector<double>& rates, std::size_t passes_left) {
  Balancer balancer(std::move(shares));
  for (int pass = 0; pass < 10; ++pass) {
    std::vector<double> seconds;
    for (const double rate : rates)
      seconds.push_back(static_cast<double>(balancer.shares()[seconds.size()]) / rate);
    balancer.learn(seconds, passes_left);
  }
  return balancer.shares();
}

TEST(Balancer, MovesRowsByRateOnlyWhenThatRepays) {
  EXPECT_EQ(settle({512, 512, 512}, {256, 128, 128}, 90), (Shares{768, 384, 384}));
  EXPECT_EQ(settle({512, 512, 512}, {256, 128, 128}, 3), (Shares{512, 512, 512}));
  EXPECT_EQ(settle({500, 500}, {100, 104}, 1000), (Shares{500, 500}));
  EXPECT_EQ(settle({1024, 0}, {128, 384}, 90), (Shares{256, 768}));
}

TEST(Balancer, AFewRowsCostLittleToMove) {
  EXPECT_NEAR(settle({1024, 1024}, {144, 112}, 8)[0], 1152, 1);
}

TEST(Balancer, ARankIsNotJudgedByThePassInWhichItsNewRowsAreCold) {
  Balancer balancer({1024, 1024});
  EXPECT_TRUE(balancer.learn(std::array{1.0, 3.0}, 100));
  for (const double taker : {9.0, 1.5, 1.5})
    EXPECT_FALSE(balancer.learn(std::array{taker, 1.5}, 100));
}

TEST(Balancer, MovesAtOnceAndSeldomForASlowRankWhosePassesAreNoisyAndGrowCheaper) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    std::uniform_real_distribution noise(0.85, 1.15);
    Balancer balancer({1000, 1000});
    std::vector<int> moves;
    for (int pass = 0; pass < 100; ++pass) {
      const double row = 1e-3 / (1 + std::sqrt(pass));
      const std::array seconds{row * noise(random) * static_cast<double>(balancer.shares()[0]),
                               row * noise(random) * static_cast<double>(balancer.shares()[1]) * 3};
      if (balancer.learn(seconds, 99 - pass)) moves.push_back(pass);
    }
    ASSERT_FALSE(moves.empty());
    EXPECT_EQ(moves.front(), 0);
    EXPECT_LE(moves.size(), 2);
    EXPECT_NEAR(balancer.shares()[0], 1500, 100);
  }
}

}  // namespace
}  // namespace coexec::test
