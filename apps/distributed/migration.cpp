#include "apps/distributed/migration.hpp"

#include <algorithm>
#include <utility>

namespace coexec {

// Every rank takes the runs in the order of the rows, so none waits for another that waits for it.
void Migration::redistribute(const Shares& from, const Shares& to, std::size_t row_bytes,
                             const void* own, void* out) const {
  const std::size_t longest = 1 + (std::size_t{16} << 20) / row_bytes;
  const auto* source = static_cast<const char*>(own);
  auto* target = static_cast<char*>(out);
  Shares left = from;
  Shares wanted = to;
  for (std::size_t giver = 0, taker = 0; giver < left.size() && taker < wanted.size();) {
    const std::size_t rows = std::min({left[giver], wanted[taker], longest});
    std::string_view run;
    if (giver == ranks_.rank())
      run = {std::exchange(source, source + rows * row_bytes), rows * row_bytes};
    if (rows > 0 && taker == ranks_.rank()) {
      target = giver == taker
                   ? std::ranges::copy(run, target).out
                   : std::ranges::copy(std::string_view(ranks_.receive(giver)), target).out;
    } else if (!run.empty()) {
      ranks_.send(taker, run);
    }
    giver += (left[giver] -= rows) == 0 ? 1 : 0;
    taker += (wanted[taker] -= rows) == 0 ? 1 : 0;
  }
}

}  // namespace coexec
