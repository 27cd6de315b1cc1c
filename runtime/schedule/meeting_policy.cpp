#include "runtime/schedule/meeting_policy.hpp"

#include <cmath>
#include <utility>

namespace coexec::detail {
namespace {

/// A side launches this much of its due, unless the due is
constexpr double part_launched = 0.6;
/// within this part of the pass, or worth only a few launches.
constexpr double last_launch_part = 0.05;
constexpr double last_launch_seconds = 300e-6;
constexpr double most_growth = 3;

}  // namespace

Plan MeetingPolicy::plan(const Outlook& outlook) {
  const std::size_t chunks = outlook.chunks.size();
  chunks_ = static_cast<double>(chunks);
  filling_chunks_ = outlook.workers;
  stolen_ = 0;
  for (Side& side : sides_) side.pass = {};
  const double reach = confined_ ? std::min(1.0, 1.15 * sides_[cpu_side].share + 0.05) : 1;
  const auto open = static_cast<std::size_t>(std::ceil(reach * chunks_));
  return {{open, chunks - open}, {true, true}, 1};
}

/// A side that has not been timed in this pass is taken to have changed as the other has.
double MeetingPolicy::chunk_seconds(std::size_t side) const {
  const Side& self = sides_[side];
  const Side& other = sides_[1 - side];
  if (self.pass.done > 0) return self.pass.seconds / self.pass.chunks;
  if (other.pass.done == 0) return self.alone / chunks_;
  const double ratio = self.alone > 0 && other.alone > 0 ? self.alone / other.alone : 1;
  return ratio * other.pass.seconds / other.pass.chunks;
}

std::size_t MeetingPolicy::next_launch(std::size_t side, std::size_t left, double now) const {
  const Side& self = sides_[side];
  const Side& other = sides_[1 - side];
  if (other.pass.finished || left == 0) return left;
  const std::size_t least = side == cpu_side ? filling_chunks_ : 1 + std::lround(chunks_) / 16;
  const double ours = chunk_seconds(side);
  const double theirs = chunk_seconds(1 - side);
  if (ours == 0 || theirs == 0) return std::min(least, std::max<std::size_t>(1, left / 2));

  // A launch that is overdue is taken to need as long again.
  const double busy = static_cast<double>(other.pass.running) * theirs;
  const double wait = busy > 0 ? std::abs(other.pass.since + busy - now) : 0;
  double due =
      (wait + static_cast<double>(left) * theirs + other.closing - self.closing) / (ours + theirs);
  due = std::min(due, static_cast<double>(left));
  const double last = std::max(last_launch_part * (now + due * ours), last_launch_seconds);
  if (due * ours > last && due > 1) due = std::max(1.0, part_launched * due);
  // The odd chunk goes to the side that would end it first.
  auto count = static_cast<std::size_t>(std::max(0.0, due + theirs / (ours + theirs)));

  // Items may cost far more ahead than behind, so it nears the last meeting place in steps, and
  // leaves it in steps.
  const double familiar = self.alone > 0 ? self.share * chunks_ : 0;
  const double ahead = familiar - static_cast<double>(self.pass.done);
  const double trusted = std::max({0.75 * ahead, 0.06 * familiar, -most_growth * ahead});
  count = std::min(count, std::max(least, static_cast<std::size_t>(trusted)));
  // The CPU is timed in every pass, and the device never leaves work to a CPU that is not at it.
  if (side == cpu_side && self.pass.done == 0 && left > least) count = std::max(count, least);
  if (side != cpu_side && other.pass.running == 0) count = std::max<std::size_t>(count, 1);
  return std::min(count, left);
}

std::size_t MeetingPolicy::claim_size(std::size_t side, Ranges left, double now) {
  const std::size_t all = left[0].size() + left[1].size();
  std::size_t count = side != cpu_side ? std::exchange(stolen_, 0) : 0;
  if (count == 0) count = next_launch(side, all, now);
  // Nobody else can run the device's own range.
  if (count == 0 && side != cpu_side) count = all;
  Tally& pass = sides_[side].pass;
  pass.running = std::min(count, left[side].size());
  pass.since = now;
  pass.finished = count == 0;
  return pass.running;
}

Steal MeetingPolicy::steal(std::size_t side, Ranges left, double now) {
  const std::size_t count = side != cpu_side ? next_launch(side, left[cpu_side].size(), now) : 0;
  if (side != cpu_side) stolen_ = count;
  sides_[side].pass.finished = count == 0;
  return {cpu_side, count};
}

void MeetingPolicy::ran(std::size_t side, const Claim& claim, double now) {
  constexpr double memory = 0.25;
  Tally& pass = sides_[side].pass;
  pass.done += claim.chunks.size();
  pass.chunks = memory * pass.chunks + static_cast<double>(claim.chunks.size());
  pass.seconds = memory * pass.seconds + (now - claim.started);
  pass.busy += now - claim.started;
  pass.running = 0;
  pass.since = now;
}

void MeetingPolicy::retired(std::size_t side, double now) {
  Side& self = sides_[side];
  self.pass.finished = true;
  if (self.pass.done > 0) self.closing = now - self.pass.since;
}

void MeetingPolicy::learn(double /*now*/) {
  for (Side& side : sides_) {
    side.share = static_cast<double>(side.pass.done) / chunks_;
    if (side.pass.done > 0) side.alone = side.pass.busy / side.share;
  }
}

}  // namespace coexec::detail
