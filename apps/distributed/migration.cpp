#include "apps/distributed/migration.hpp"

#include <algorithm>

namespace coexec {
namespace {

/// Cuts off up to `most` of the last.
Range take_last(Range& rows, std::size_t most) {
  const Range taken{rows.end - std::min(most, rows.size()), rows.end};
  rows.end = taken.begin;
  return taken;
}

/// Empty on a rank that has no part in the loan.
template <class Byte>
std::span<Byte> bytes_if(bool involved, std::span<Byte> all, Range rows, std::size_t row_bytes) {
  return involved ? all.subspan(rows.begin * row_bytes, rows.size() * row_bytes)
                  : std::span<Byte>();
}

}  // namespace

void Migration::deal(std::size_t kept, const Shares& shares) {
  const Shares keeps = ranks_.each(kept);
  std::vector<Loan> spare;
  const auto give_up = [&](std::size_t home, Range& rows, std::size_t holder) {
    const Range taken = take_last(rows, held_[holder] - keeps[holder]);
    held_[holder] -= taken.size();
    if (!taken.empty()) spare.push_back({home, taken});
  };
  for (auto loan = loans_.rbegin(); loan != loans_.rend(); ++loan)
    give_up(loan->home, loan->rows, loan->holder);
  std::erase_if(loans_, [](const Loan& loan) { return loan.rows.empty(); });
  // A rank that still has too many has none but its own.
  for (std::size_t rank = 0; rank < held_.size(); ++rank) {
    Range own{0, held_[rank]};
    give_up(rank, own, rank);
  }

  old_loans_ = loans_.size();
  arrived_ = shares[ranks_.rank()] - kept;
  for (std::size_t rank = 0; rank < held_.size(); ++rank) {
    while (held_[rank] < shares[rank]) {
      const Range taken = take_last(spare.back().rows, shares[rank] - held_[rank]);
      loans_.push_back({spare.back().home, taken, rank});
      held_[rank] += taken.size();
      if (spare.back().rows.empty()) spare.pop_back();
    }
  }
}

// Every rank takes the loans in the same order, so none waits for another that waits for it.
void Migration::lend(std::size_t row_bytes, Source own, Target arrivals) const {
  for (Range place; const auto& [home, rows, holder] : std::span(loans_).subspan(old_loans_)) {
    const bool holds = holder == ranks_.rank();
    if (holds) place = {place.end, place.end + rows.size()};
    carry(home, bytes_if(home == ranks_.rank(), own, rows, row_bytes), holder,
          bytes_if(holds, arrivals, place, row_bytes));
  }
}

void Migration::give_back(std::size_t row_bytes, Source borrowed, Target own) const {
  for (Range place; const auto& [home, rows, holder] : loans_) {
    const bool holds = holder == ranks_.rank();
    if (holds) place = {place.end, place.end + rows.size()};
    carry(holder, bytes_if(holds, borrowed, place, row_bytes), home,
          bytes_if(home == ranks_.rank(), own, rows, row_bytes));
  }
}

void Migration::carry(std::size_t from, Source source, std::size_t to, Target target) const {
  // The runtime keeps to its memory limit after a chunk, and MPI wants this thread.
  const auto in_parts = [&](std::size_t bytes, const auto& use) {
    constexpr std::size_t longest = std::size_t{4} << 20;
    for (std::size_t at = 0; at < bytes; at += longest)
      runtime_.for_each(1, 1, [&](Range /*one*/) { use(at, std::min(longest, bytes - at)); });
  };
  in_parts(source.size(), [&](std::size_t at, std::size_t size) {
    if (from == to) return void(std::ranges::copy(source.subspan(at, size), &target[at]));
    ranks_.send(to, bytes_of(source.subspan(at, size)));
  });
  in_parts(from == to ? 0 : target.size(), [&](std::size_t at, std::size_t size) {
    ranks_.receive_into(from, target.subspan(at, size));
  });
}

}  // namespace coexec
