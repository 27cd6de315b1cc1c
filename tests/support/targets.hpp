#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "kernels/scorers/cpu/byte_scorer.hpp"

namespace coexec::test {

/// Calls `check` with each instruction set that was built and that the machine runs.
template <class Check>
void on_every_target(Check check) {
  const auto supported = hwy::SupportedTargets();
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    // With the lesser ones, which have higher bits: Highway's own library may lack this one.
    hwy::SetSupportedTargetsForTest(supported & ~(target - 1));
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

/// The same with each way that they have to multiply bytes.
template <class Check>
void on_every_byte_scorer(Check check) {
  on_every_target([&] {
    for (const ByteScorer& scorer : byte_scorers()) {
      SCOPED_TRACE(scorer.name);
      check(scorer);
    }
  });
}

}  // namespace coexec::test
