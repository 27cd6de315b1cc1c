#include "apps/kmeans/balance.hpp"

#include <gtest/gtest.h>

namespace coexec::test {
namespace {

/// The shares after ten passes, on ranks that do this many rows a second.
kmeans::Shares settle(kmeans::Shares shares, const std::vector<double>& rates,
                      std::size_t passes_left) {
  kmeans::Balancer balancer(std::move(shares));
  for (int pass = 0; pass < 10; ++pass) {
    std::vector<double> seconds;
    for (const double rate : rates)
      seconds.push_back(static_cast<double>(balancer.shares()[seconds.size()]) / rate);
    balancer.learn(seconds, passes_left);
  }
  return balancer.shares();
}

TEST(Balancer, MovesRowsByRateOnlyWhenThatRepays) {
  using kmeans::Shares;
  EXPECT_EQ(settle({512, 512, 512}, {256, 128, 128}, 90), (Shares{768, 384, 384}));
  EXPECT_EQ(settle({512, 512, 512}, {256, 128, 128}, 3), (Shares{512, 512, 512}));
  EXPECT_EQ(settle({500, 500}, {100, 104}, 1000), (Shares{500, 500}));
  EXPECT_EQ(settle({1024, 0}, {128, 384}, 90), (Shares{256, 768}));
}

}  // namespace
}  // namespace coexec::test
