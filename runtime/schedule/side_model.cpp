#include "runtime/schedule/side_model.hpp"

#include <cmath>

namespace coexec::detail {
namespace {

/// Keeps costs positive on a clock too coarse to see a chunk.
constexpr double shortest_time = 1e-9;
/// A launch that is nearly all fixed cost only bounds the cost of its chunks. Taking them to be
/// this part of it errs low, which makes the next launch larger and more telling.
constexpr double least_variable_part = 0.02;
constexpr double riskiest_growth = 8;
/// A short move is mostly latency, so the forecast of moves counts for as much as one this long.
constexpr double forecast_move_seconds = 1e-3;

}  // namespace

void SideModel::begin_pass(unsigned servers, double expected_seconds) {
  servers_ = std::max(1U, servers);
  horizon_ = 0.1 * expected_seconds * servers_;
  pace_ = 1;
  pass_ = {};
}

void SideModel::started(Range chunks, double now) {
  pass_.busy_until = now + launch_seconds(chunks);
}

void SideModel::still_running(double seconds) {
  if (!known()) chunk_cost_ = std::max(seconds, shortest_time);
}

void SideModel::ran(const Claim& claim, double now) {
  const Range chunks = claim.chunks;
  const auto count = static_cast<double>(chunks.size());
  // What a device is sent for chunks that it holds, such as a halo, it will be sent again.
  const std::size_t fresh = device_ ? chunks.size() - offer_.held.count(chunks) : 0;
  const double moving = fresh > 0 ? claim.moving : 0;
  const double seconds = std::max(now - claim.started - moving, shortest_time);
  if (device_) learn_fixed(chunks, seconds);
  const double least = least_variable_part * seconds / std::min(count, 10.0);
  const double variable = std::max(seconds - fixed_, least);
  // Estimates follow the last tenth of the pass. A launch far larger than any before replaces them.
  const bool telling = device_ ? count >= 2 * largest_.chunks : !timed_alone_;
  const double weight = telling ? 1 : variable / (variable + std::min(horizon_, 0.25 * pass_.busy));
  if (claim.crowded) {
    // Or a move would make the CPU look slow, and so seem to repay itself.
    chunk_cost_ = known() ? std::min(chunk_cost_, variable / count) : variable / count;
  } else if (profile_.known()) {
    pace_ += weight * (variable / profile_.seconds(chunks) - pace_);
  } else {
    chunk_cost_ += weight * (variable / count - chunk_cost_);
  }
  // Kernels run under the next upload, which may have hidden them.
  if (!claim.crowded && moving < seconds && (variable > 0.2 * seconds || profile_.known()))
    profile_.record(chunks, variable);

  timed_alone_ |= !claim.crowded;
  ++pass_.launches;
  pass_.chunks += chunks.size();
  pass_.busy += seconds;
  pass_.moving += moving;
  pass_.busy_until = 0;
  if (count >= largest_.chunks) largest_ = {count, seconds};
  if (!device_) return;
  learn_move(static_cast<double>(fresh), moving);
  visited_.add(chunks);
  offer_.held.add(chunks);
}

void SideModel::learn_move(double chunks, double seconds) {
  // It was over before the workers could stand aside.
  if (seconds < forecast_move_seconds && seconds > chunks * seconds_a_move()) return;
  const double kept = seconds > 0 ? moved_.seconds / (moved_.seconds + 0.5 * seconds) : 1;
  moved_ = {kept * moved_.chunks + chunks, kept * moved_.seconds + seconds};
}

void SideModel::forget_speed() {
  chunk_cost_ = seconds({0, 1});
  profile_.clear();
}

// The line through the smallest launch and this one. Noise in a large launch moves a least-squares
// intercept by more than the whole fixed cost; the smallest launch pins it down.
void SideModel::learn_fixed(Range chunks, double seconds) {
  const auto count = static_cast<double>(chunks.size());
  if (smallest_.chunks == 0) {
    smallest_ = {count, seconds};
    fixed_ = (1 - least_variable_part) * seconds;
  } else if (seconds < smallest_.seconds || count <= smallest_.chunks) {
    fixed_ = std::clamp(seconds - this->seconds(chunks), 0.0, seconds);
    smallest_ = {count, seconds};
  } else if (count > largest_.chunks) {
    const double slope = (seconds - smallest_.seconds) / (count - smallest_.chunks);
    fixed_ = std::max(0.0, smallest_.seconds - slope * smallest_.chunks);
  }
}

void SideModel::learn(const SideModel& cpu, bool undisturbed) {
  if (pass_.launches == 0) return;
  if (undisturbed) {
    const auto servers = static_cast<double>(std::min<std::size_t>(servers_, pass_.launches));
    overhead_.add(std::max(0.0, pass_.retired - pass_.moving - pass_.busy / servers));
  }
  profile_.learn(device_ ? &cpu.profile_ : nullptr);
  pace_ = 1;
}

bool SideModel::familiar(Range chunks) const {
  return profile_.known() && (!device_ || 4 * visited_.count(chunks) >= 3 * chunks.size());
}

double SideModel::seconds(Range chunks) const {
  if (!profile_.known() || chunks.empty()) return static_cast<double>(chunks.size()) * chunk_cost_;
  return pace_ * profile_.seconds(chunks);
}

double SideModel::seconds_a_move() const {
  if (offer_.move_seconds == 0) return 0;
  // The forecast gives way as soon as there is a long move to go by.
  const double weight =
      forecast_move_seconds / (1 + std::pow(moved_.seconds / forecast_move_seconds, 2));
  return (moved_.seconds + weight) / (moved_.chunks + weight / offer_.move_seconds);
}

double SideModel::move_seconds(Range chunks) const {
  return static_cast<double>(chunks.size() - offer_.held.count(chunks)) * seconds_a_move();
}

double SideModel::running_seconds(Range chunks, unsigned servers) const {
  const auto rounds = static_cast<double>(divide_up(chunks.size(), servers));
  return fixed_ + rounds * seconds(chunks) / static_cast<double>(chunks.size());
}

double SideModel::launch_seconds(Range chunks) const {
  return chunks.empty() ? 0 : move_seconds(chunks) + running_seconds(chunks, servers_);
}

double SideModel::pass_seconds(Range chunks, unsigned servers) const {
  return chunks.empty() ? 0 : overhead_.value() + running_seconds(chunks, servers);
}

double SideModel::finish(Range left, double now) const {
  // Workers are on average halfway through a chunk. A launch that is overdue is likely to take as
  // long again.
  const double running = !device_               ? 0.5 * seconds({left.end - 1, left.end})
                         : pass_.busy_until > 0 ? std::abs(pass_.busy_until - now)
                                                : 0;
  return now + running + launch_seconds(left);
}

std::size_t SideModel::trusted_launch(double seconds) const {
  if (!known()) return 1;
  // At worst all of the largest launch's time grows with its size.
  // Learning anything takes some risk, of a few times that.
  const double safe = seconds / largest_.seconds;
  const double risky = seconds > 0 ? std::clamp(4 * safe, 2.0, riskiest_growth) : riskiest_growth;
  const double growth = std::clamp(0.5 * safe, risky, 1e6);
  return static_cast<std::size_t>(largest_.chunks * growth);
}

}  // namespace coexec::detail
