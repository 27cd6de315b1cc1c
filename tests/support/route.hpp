// Shows which of its ways the CPU took.
#pragma once

#include <gmock/gmock.h>

#include "tests/support/environment.hpp"

namespace coexec::test {

using Route = std::vector<std::string>;

/// Runs `job`, and expects a line of the log to match each of `route`.
template <class Job>
void expect_route(const Options& schedule, const Route& route, Job job) {
  Log log;
  job(Runtime(log.listen_closely(schedule)));
  for (const std::string& step : route)
    EXPECT_THAT(log.details, testing::Contains(testing::ContainsRegex(step)));
  EXPECT_THAT(log.warnings, testing::IsEmpty());
}

}  // namespace coexec::test
