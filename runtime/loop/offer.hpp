// What the policy is told of a device: where the loop's data is, and what feeding it would take.
#pragma once

#include "runtime/loop/binding.hpp"
#include "runtime/loop/pass.hpp"

namespace coexec::detail {

/// Tells the arrays that move to a device once from those that cross the bus in every pass.
class LastingArrays {
 public:
  explicit LastingArrays(const DeviceBody& body);

  /// The widest first. An input is taken to last until it is seen to change.
  Arrays for_pass(bool cold);
  /// The widest input, where loops over the same data leave what they learn. May be null.
  ArrayState* data() const;

 private:
  Arrays arrays_;
  std::vector<std::uint64_t> versions_;
};

Offer offer_of(const Binding& binding, const PassSetup& setup);

}  // namespace coexec::detail
