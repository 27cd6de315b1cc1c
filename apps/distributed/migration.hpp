// Lends rows between ranks, and remembers where each is.
#pragma once

#include <coexec/runtime.hpp>

#include "apps/distributed/balancer.hpp"
#include "apps/distributed/collective.hpp"

namespace coexec {

/// A row's home is the rank that read it. A rank holds the first of its own rows, and then those
/// that it has borrowed, in the order in which they came. Every rank makes the same calls.
class Migration {
 public:
  Migration(Runtime runtime, const Collective& ranks, std::size_t own_rows)
      : runtime_(std::move(runtime)), ranks_(ranks), held_(ranks.each(own_rows)) {}

  const Shares& held() const { return held_; }
  /// This rank keeps the first `kept` of the rows that it holds, and borrows the rest of its share.
  void deal(std::size_t kept, const Shares& shares);

  /// Given `width` values for each row that this rank read, returns those of the rows that the last
  /// deal() has brought it.
  template <class Value>
  SharedArray<Value> arrivals(std::span<const Value> own, std::size_t width) const {
    auto out = runtime_.allocate<Value>(arrived_ * width);
    lend(width * sizeof(Value), std::as_bytes(own), std::as_writable_bytes(std::span(out)));
    return out;
  }
  /// Given a value for each row that this rank has borrowed, fills in those of the rows it has
  /// lent.
  template <class Value>
  void to_home(std::span<const Value> borrowed, std::span<Value> own) const {
    give_back(sizeof(Value), std::as_bytes(borrowed), std::as_writable_bytes(own));
  }

 private:
  struct Loan {
    std::size_t home = 0;
    Range rows;  ///< Among those that its home read.
    std::size_t holder = 0;
  };
  using Source = std::span<const std::byte>;
  using Target = std::span<std::byte>;

  void lend(std::size_t row_bytes, Source own, Target arrivals) const;
  void give_back(std::size_t row_bytes, Source borrowed, Target own) const;
  void carry(std::size_t from, Source source, std::size_t to, Target target) const;

  Runtime runtime_;
  const Collective& ranks_;
  Shares held_;
  std::vector<Loan> loans_;    ///< Of every rank, the oldest first.
  std::size_t old_loans_ = 0;  ///< From before the last deal().
  std::size_t arrived_ = 0;
};

}  // namespace coexec
