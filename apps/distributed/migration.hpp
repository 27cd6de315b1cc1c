// Moves rows between ranks so that they finish a pass together. With one rank it does nothing.
#pragma once

#include <coexec/runtime.hpp>

#include "apps/distributed/balancer.hpp"
#include "apps/distributed/collective.hpp"

namespace coexec {

/// A row's home is the rank that read it. Every rank makes the same calls.
class Migration {
 public:
  Migration(Runtime runtime, const Collective& ranks, std::size_t own_rows)
      : runtime_(std::move(runtime)),
        ranks_(ranks),
        home_(ranks.each(own_rows)),
        balancer_(home_) {}

  /// Takes each rank's time for a pass. True if the rows are to be fetched again, by from_home().
  bool learn(std::span<const double> seconds, std::size_t passes_left) {
    return ranks_.size() > 1 && balancer_.learn(seconds, passes_left);
  }

  /// Given `width` values for each row that this rank read, returns those of the rows it now has.
  template <class Value>
  SharedArray<Value> from_home(std::span<const Value> own, std::size_t width) const {
    return moved(own, width, home_, balancer_.shares());
  }
  /// The reverse, for one value a row.
  template <class Value>
  SharedArray<Value> to_home(const SharedArray<Value>& own) const {
    return balancer_.shares() == home_ ? own : moved<Value>(own, 1, balancer_.shares(), home_);
  }

 private:
  template <class Value>
  SharedArray<Value> moved(std::span<const Value> own, std::size_t width, const Shares& from,
                           const Shares& to) const {
    auto out = runtime_.allocate<Value>(to[ranks_.rank()] * width);
    redistribute(from, to, width * sizeof(Value), own.data(), out.data());
    return out;
  }
  void redistribute(const Shares& from, const Shares& to, std::size_t row_bytes, const void* own,
                    void* out) const;

  Runtime runtime_;
  const Collective& ranks_;
  Shares home_;
  Balancer balancer_;
};

}  // namespace coexec
