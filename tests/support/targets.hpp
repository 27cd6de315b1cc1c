#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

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

}  // namespace coexec::test
