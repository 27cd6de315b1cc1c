// A loop that uses every role of array, and checks each pass against what it should give.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "tests/support/environment.hpp"

namespace coexec::test {

class EveryRole {
 public:
  /// Without `in_place` the inout array is an output, so that a pass can start over.
  EveryRole(const Runtime& runtime, std::size_t items, bool in_place, std::size_t grain = 1)
      : items_(items),
        in_place_(in_place),
        values_(width * items),
        results_(items),
        visits_(items),
        values_array_(runtime.input(values_, width, 1)),
        table_array_(runtime.broadcast(table_)),
        age_(runtime.cache<unsigned>(items)),
        totals_(runtime.partial<unsigned>(2)),
        loop_(runtime.loop(
            items, [this](const Chunk& chunk) { run_on_cpu(chunk); },
            Runtime::kernel(source, "advance", values_array_, table_array_,
                            runtime.output(results_),
                            in_place ? runtime.inout(visits_) : runtime.output(visits_), age_,
                            totals_, std::uint64_t{items}, unsigned{in_place}, cold_),
            {.grain = grain, .begin = [this](bool cold) { cold_.set(cold ? 1 : 0); }})) {
    std::iota(values_.begin(), values_.end(), 1);
  }

  void change_input() {
    for (unsigned& value : values_) value = 3 * value + 1;
    values_array_.changed();
  }

  PassStats run_and_check() {
    for (unsigned& entry : table_) entry += 7;
    table_array_.changed();
    PassStats stats = loop_.run();
    ++passes_;
    age_now_ = stats.cold ? 1 : age_now_ + 1;

    unsigned sum = 0;
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < items_; ++i) {
      sum += result(i);
      wrong += results_[i] != result(i) || visits_[i] != (in_place_ ? passes_ : 1) ? 1 : 0;
    }
    EXPECT_EQ(wrong, 0) << "of " << items_ << " items in pass " << passes_;
    EXPECT_EQ(totals_.result()[0], sum);
    // A pass that cannot start over is cold only for the items that ran after the loss.
    if (!in_place_ || !stats.cold) {
      EXPECT_EQ(totals_.result()[1], age_now_ * items_);
    }
    std::size_t counted = 0;
    for (const SideStats& side : stats.sides) counted += side.items;
    EXPECT_EQ(counted, items_);
    return stats;
  }

 private:
  static constexpr std::size_t width = 3;
  static constexpr const char* source = R"(
    kernel void advance(ulong first, ulong count, global const uint* values, global const uint* table,
                     global uint* results, global uint* visits, global uint* age, global uint* totals,
                     ulong items, uint in_place, uint cold) {
      const size_t i = get_global_id(0);
      if (i >= count) return;
      global const uint* own = values + 3 * (i + (first > 0));
      results[i] = own[1] + table[(first + i) % 4] + (first + i > 0 ? own[-3] : 0) +
                   (first + i + 1 < items ? own[5] : 0);
      visits[i] = in_place ? visits[i] + 1 : 1;
      age[i] = cold ? 1 : age[i] + 1;
      atomic_add(totals, results[i]);
      atomic_add(totals + 1, age[i]);
    })";

  unsigned result(std::size_t i) const {
    return values_[width * i + 1] + table_[i % 4] + (i > 0 ? values_[width * (i - 1)] : 0) +
           (i + 1 < items_ ? values_[width * i + 5] : 0);
  }

  void run_on_cpu(const Chunk& chunk) {
    const std::span totals = totals_.local(chunk.worker);
    for (std::size_t i = chunk.begin; i < chunk.end; ++i) {
      totals[0] += results_[i] = result(i);
      visits_[i] = in_place_ ? visits_[i] + 1 : 1;
      totals[1] += age_.data()[i] = chunk.cold ? 1 : age_.data()[i] + 1;
    }
  }

  std::size_t items_;
  bool in_place_;
  unsigned passes_ = 0;
  unsigned age_now_ = 0;
  SharedArray<unsigned> values_;  ///< Aligned, so that any driver reads it in place.
  std::vector<unsigned> table_{1, 20, 300, 4000};
  std::vector<unsigned> results_;
  std::vector<unsigned> visits_;
  Array values_array_;
  Array table_array_;
  Cache<unsigned> age_;
  Partial<unsigned> totals_;
  Scalar<unsigned> cold_{0};
  Loop loop_;
};

}  // namespace coexec::test
