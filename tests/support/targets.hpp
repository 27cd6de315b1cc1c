#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

namespace coexec::test {

/// Calls `check` with each instruction set that was built and that the machine runs.
template <class Check>
void on_every_target(Check check) {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace coexec::test
