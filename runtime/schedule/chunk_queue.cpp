#include "runtime/schedule/chunk_queue.hpp"

#include <algorithm>

namespace coexec::detail {
namespace {

Range cut(Range& range, std::size_t chunks, bool from_back) {
  chunks = std::min(chunks, range.size());
  if (from_back) {
    range.end -= chunks;
    return {range.end, range.end + chunks};
  }
  range.begin += chunks;
  return {range.begin - chunks, range.begin};
}

}  // namespace

ChunkQueue::ChunkQueue(Policy& policy, Range chunks, const Plan& plan)
    : policy_(&policy), left_(plan.shares.size()), withdrawn_(plan.shares.size()) {
  for (std::size_t place = 1; place < left_.size(); ++place) {
    const std::size_t side = plan.order.empty() ? place : plan.order[place - 1];
    left_[side] = cut(chunks, plan.shares[side], false);
  }
  left_[cpu_side] = chunks;
}

void ChunkQueue::make_room(std::size_t side) {
  left_.resize(std::max(left_.size(), side + 1));
  withdrawn_.resize(left_.size());
}

void ChunkQueue::join(std::size_t side, const Offer& offer) {
  const std::lock_guard lock(mutex_);
  make_room(side);
  if (policy_ != nullptr) policy_->join(side, offer);
}

std::optional<Claim> ChunkQueue::next(std::size_t side, const std::optional<Claim>& last,
                                      double now) {
  const std::lock_guard lock(mutex_);
  if (policy_ == nullptr || withdrawn_[side]) return std::nullopt;
  if (last && !last->chunks.empty()) policy_->ran(side, *last, now);

  Claim claim{.started = now};
  if (left_[side].empty() && side != cpu_side) policy_->deal(left_, now);
  if (left_[side].empty()) {
    const Steal steal = policy_->steal(side, left_, now);
    if (steal.again > 0) return Claim{.started = steal.again};
    claim.stolen = cut(left_[steal.victim], steal.chunks, steal.victim != cpu_side);
    if (claim.stolen.empty()) return std::nullopt;
    left_[side] = claim.stolen;
  }
  claim.chunks = cut(left_[side], policy_->claim_size(side, left_, now), side == cpu_side);
  return claim.chunks.empty() ? std::nullopt : std::optional(claim);
}

void ChunkQueue::report(std::size_t side, const Claim& claim, double now) {
  const std::lock_guard lock(mutex_);
  if (policy_ != nullptr) policy_->ran(side, claim, now);
}

void ChunkQueue::retire(std::size_t side, double now) {
  const std::lock_guard lock(mutex_);
  if (policy_ != nullptr) policy_->retired(side, now);
}

unsigned ChunkQueue::call_workers(double now) {
  const std::lock_guard lock(mutex_);
  return policy_ != nullptr ? policy_->call_workers(left_, now) : 0;
}

void ChunkQueue::withdraw(std::size_t side) {
  const std::lock_guard lock(mutex_);
  make_room(side);
  withdrawn_[side] = true;
  left_[side] = {};
}

void ChunkQueue::close() {
  const std::lock_guard lock(mutex_);
  policy_ = nullptr;
  std::ranges::fill(left_, Range{});
}

Range ChunkQueue::range(std::size_t side) const {
  const std::lock_guard lock(mutex_);
  return side < left_.size() ? left_[side] : Range{};
}

std::size_t ChunkQueue::unclaimed() const {
  const std::lock_guard lock(mutex_);
  std::size_t total = 0;
  for (Range range : left_) total += range.size();
  return total;
}

}  // namespace coexec::detail
