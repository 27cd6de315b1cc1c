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

void SideModel::ran(Range chunks, double seconds) {
  seconds = std::max(seconds, shortest_time);
  const auto count = static_cast<double>(chunks.size());
  if (device_) learn_fixed(chunks, seconds);
  const double variable = std::max(seconds - fixed_, least_variable_part * seconds);
  // Estimates follow the last tenth of the pass. A launch far larger than any before replaces them.
  const bool telling = device_ && count >= 2 * largest_.chunks;
  const double weight = telling ? 1 : variable / (variable + std::min(horizon_, 0.25 * pass_.busy));
  const auto follow = [&](double& estimate, double measured) {
    estimate = estimate > 0 ? estimate + weight * (measured - estimate) : measured;
  };

  const double fresh = fresh_chunks(chunks);
  if (!profile_.known()) {
    follow(fresh_cost_, variable / count);
    profile_.record(chunks, variable);
  } else {
    // Whichever part was expected to be larger takes the surprise.
    const double usual = profile_.seconds(chunks);
    const double moving = this->seconds(chunks) - pace_ * usual;
    if (fresh > 0.25 * count || moving > pace_ * usual) {
      const double resident = std::min(variable, pace_ * usual) * (count - fresh) / count;
      follow(fresh_cost_, std::max(variable - resident, shortest_time) / fresh);
      if (variable < usual) profile_.record(chunks, variable);
    } else {
      const double net = variable * pace_ * usual / (pace_ * usual + moving);
      follow(pace_, net / usual);
      profile_.record(chunks, net);
    }
  }

  ++pass_.launches;
  pass_.chunks += chunks.size();
  pass_.busy += seconds;
  pass_.busy_until = 0;
  if (device_) visited_.add(chunks);
  if (count >= largest_.chunks) largest_ = {count, seconds};
}

// The line through the smallest launch and this one. Noise in a large launch moves a least-squares
// intercept by more than the whole fixed cost; the smallest launch pins it down.
void SideModel::learn_fixed(Range chunks, double seconds) {
  const auto count = static_cast<double>(chunks.size());
  const bool fresh = fresh_chunks(chunks) > 0;
  if (smallest_.chunks == 0) {
    smallest_ = {count, seconds, fresh};
    fixed_ = (1 - least_variable_part) * seconds;
  } else if (seconds < smallest_.seconds || (count <= smallest_.chunks && !fresh)) {
    fixed_ = std::clamp(seconds - this->seconds(chunks), 0.0, seconds);
    // What looked like a fixed cost was that of moving the chunks.
    if (smallest_.fresh && !fresh) {
      fresh_cost_ = std::max(fresh_cost_, (smallest_.seconds - fixed_) / smallest_.chunks);
    }
    smallest_ = {count, seconds, fresh};
  } else if (count > largest_.chunks && (!smallest_.fresh || fresh)) {
    const double slope = (seconds - smallest_.seconds) / (count - smallest_.chunks);
    fixed_ = std::max(0.0, smallest_.seconds - slope * smallest_.chunks);
  }
}

void SideModel::learn(const SideModel& cpu) {
  if (pass_.launches == 0) return;
  // A device that joined its first pass halfway was late, not slow to start.
  if (!device_ || profile_.known()) {
    const auto servers = static_cast<double>(std::min<std::size_t>(servers_, pass_.launches));
    overhead_.add(std::max(0.0, pass_.retired - pass_.busy / servers));
  }
  profile_.learn(device_ ? &cpu.profile_ : nullptr);
}

double SideModel::fresh_chunks(Range chunks) const {
  return device_ ? static_cast<double>(chunks.size() - visited_.count(chunks)) : 0;
}

bool SideModel::familiar(Range chunks) const {
  return profile_.known() && 4 * fresh_chunks(chunks) <= static_cast<double>(chunks.size());
}

double SideModel::seconds(Range chunks) const {
  const auto count = static_cast<double>(chunks.size());
  if (!profile_.known() || chunks.empty()) return count * fresh_cost_;
  const double usual = pace_ * profile_.seconds(chunks);
  return usual + fresh_chunks(chunks) * std::max(0.0, fresh_cost_ - usual / count);
}

double SideModel::launch_seconds(Range chunks) const {
  if (chunks.empty()) return 0;
  const auto rounds = static_cast<double>(divide_up(chunks.size(), servers_));
  return fixed_ + rounds * seconds(chunks) / static_cast<double>(chunks.size());
}

double SideModel::pass_seconds(Range chunks) const {
  return chunks.empty() ? 0 : overhead_.value() + launch_seconds(chunks);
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
  if (largest_.chunks == 0) return 1;
  // At worst all of the largest launch's time grows with its size.
  // Learning anything takes some risk, of a few times that.
  const double safe = seconds / largest_.seconds;
  const double risky = seconds > 0 ? std::clamp(4 * safe, 2.0, riskiest_growth) : riskiest_growth;
  const double growth = std::clamp(0.5 * safe, risky, 1e6);
  return static_cast<std::size_t>(largest_.chunks * growth);
}

}  // namespace coexec::detail
