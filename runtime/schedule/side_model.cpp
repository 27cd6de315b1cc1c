#include "runtime/schedule/side_model.hpp"

namespace coexec::detail {
namespace {

/// Keeps costs positive on a clock too coarse to see a chunk.
constexpr double shortest_time = 1e-9;

}  // namespace

void SideModel::begin_pass(unsigned servers, double expected_seconds) {
  servers_ = std::max(1U, servers);
  horizon_ = 0.1 * expected_seconds * servers_;
  pass_ = {};
}

void SideModel::started(Range chunks, double now) {
  pass_.busy_until = std::max(pass_.busy_until, now + fixed_ + seconds(chunks));
}

void SideModel::ran(Range chunks, double seconds) {
  seconds = std::max(seconds, shortest_time);
  const auto count = static_cast<double>(chunks.size());
  const double fresh = fresh_chunks(chunks);
  const bool mostly_fresh = fresh > (cost_ > 0 ? 0.25 : 0) * count;
  if (device_) learn_fixed({count, seconds, mostly_fresh});

  // A launch that is nearly all fixed cost only bounds the cost of a chunk. Erring low makes the
  // next launch larger, which tells more.
  const double variable = std::max(seconds - fixed_, 0.1 * seconds);
  const auto follow = [&](double& estimate, double measured) {
    const double weight = variable / (variable + std::min(horizon_, 4 * pass_.busy));
    estimate = estimate > 0 ? estimate + weight * (measured - estimate) : measured;
  };
  if (mostly_fresh) {
    const double resident = cost_ > 0 ? count - fresh : 0;
    follow(fresh_cost_, std::max(variable - resident * cost_, 0.1 * variable) / (count - resident));
  } else {
    const double net = std::max(variable - fresh * (fresh_cost() - cost_), 0.1 * variable);
    follow(cost_, net / count);
    pass_.chunks += count;
    pass_.seconds += net;
  }

  ++pass_.launches;
  pass_.busy += seconds;
  if (device_) {
    pass_.busy_until = 0;
    visited_.add(chunks);
    largest_launch_ = std::max(largest_launch_, chunks.size());
  }
}

// The line through the smallest launch and this one. Noise in a large launch moves a least-squares
// intercept by more than the whole fixed cost; the smallest launch pins it down.
void SideModel::learn_fixed(const Sample& sample) {
  if (smallest_.chunks == 0) {
    smallest_ = sample;
    fixed_ = 0.75 * sample.seconds;
    return;
  }
  if (sample.chunks >= 2 * smallest_.chunks && sample.seconds >= smallest_.seconds) {
    if (sample.fresh != smallest_.fresh) return;
    const double slope = (sample.seconds - smallest_.seconds) / (sample.chunks - smallest_.chunks);
    fixed_ = std::max(0.0, smallest_.seconds - slope * smallest_.chunks);
  } else if (sample.seconds < smallest_.seconds || sample.chunks <= smallest_.chunks) {
    smallest_ = sample;
    const double variable = sample.chunks * (sample.fresh ? fresh_cost() : cost());
    fixed_ = std::clamp(sample.seconds - variable, 0.0, sample.seconds);
  }
}

void SideModel::learn() {
  if (!worked()) return;
  if (pass_.chunks > 0) {
    settled_cost_.add(pass_.seconds / pass_.chunks);
    cost_ = settled_cost_.value();
  }
  // A device that joined a pass halfway was late, not slow to start.
  if (!device_ || pass_.chunks > 0) {
    const auto servers = static_cast<double>(std::min<std::size_t>(servers_, pass_.launches));
    overhead_.add(std::max(0.0, pass_.retired - pass_.busy / servers));
  }
}

double SideModel::fresh_chunks(Range chunks) const {
  return device_ ? static_cast<double>(chunks.size() - visited_.count(chunks)) : 0;
}

double SideModel::seconds(Range chunks) const {
  const double fresh = fresh_chunks(chunks);
  return (static_cast<double>(chunks.size()) - fresh) * cost() + fresh * fresh_cost();
}

double SideModel::capacity(Range chunks, double pass_seconds) const {
  const double time = pass_seconds - overhead() - fixed_;
  if (!known() || time < cost()) return 0;
  const double resident =
      std::min(static_cast<double>(chunks.size()) - fresh_chunks(chunks), servers_ * time / cost());
  return resident + (device_ ? (time - resident * cost()) / fresh_cost() : 0);
}

double SideModel::finish(Range left, double now) const {
  if (!device_) return now + (seconds(left) + 0.5 * servers_ * cost()) / servers_;
  // A launch that is overdue is likely to take as long again.
  const double running = pass_.busy_until > 0 ? std::abs(pass_.busy_until - now) : 0;
  return now + running + fixed_ + seconds(left);
}

}  // namespace coexec::detail
