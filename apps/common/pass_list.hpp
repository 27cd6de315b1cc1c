// The statistics of a job's passes, as the command and Python keep them.
#pragma once

#include <vector>

#include <coexec/types.hpp>

namespace coexec {

/// A fit may have millions of mini-batches. In a long list, those that follow one another are
/// summed.
inline void keep_pass(std::vector<PassStats>& passes, const PassStats& pass) {
  constexpr std::size_t long_list = 1024;
  if (passes.size() < long_list || pass.loop != "batch" || passes.back().loop != pass.loop ||
      passes.back().sides.size() != pass.sides.size())
    return passes.push_back(pass);
  PassStats& sum = passes.back();
  sum.items += pass.items;
  const double part = static_cast<double>(pass.items) / static_cast<double>(sum.items);
  sum.planned_share += (pass.planned_share - sum.planned_share) * part;
  sum.device_share += (pass.device_share - sum.device_share) * part;
  sum.seconds += pass.seconds;
  sum.startup_seconds += pass.startup_seconds;
  for (std::size_t i = 0; i < sum.sides.size(); ++i) {
    SideStats& side = sum.sides[i];
    const SideStats& more = pass.sides[i];
    side.items += more.items;
    side.launches += more.launches;
    side.busy_seconds += more.busy_seconds;
    side.transfer_seconds += more.transfer_seconds;
    side.bytes_to_device += more.bytes_to_device;
    side.bytes_to_host += more.bytes_to_host;
    side.lost |= more.lost;
  }
}

}  // namespace coexec
