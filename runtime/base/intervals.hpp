// A set of items, held as sorted ranges. Sides take contiguous runs, so there are few.
#pragma once

#include <algorithm>
#include <vector>

#include <coexec/types.hpp>

namespace coexec::detail {

inline Range overlap(Range a, Range b) {
  const std::size_t begin = std::max(a.begin, b.begin);
  return {begin, std::max(begin, std::min(a.end, b.end))};
}

inline std::size_t divide_up(std::size_t value, std::size_t step) {
  return value / step + (value % step != 0 ? 1 : 0);
}

inline std::size_t round_up(std::size_t value, std::size_t step) {
  return divide_up(value, step) * step;
}

class Intervals {
 public:
  void add(Range range) {
    if (range.empty()) return;
    auto first = std::ranges::lower_bound(ranges_, range.begin, {}, &Range::end);
    auto last = first;
    for (; last != ranges_.end() && last->begin <= range.end; ++last) {
      range = {std::min(range.begin, last->begin), std::max(range.end, last->end)};
    }
    ranges_.insert(ranges_.erase(first, last), range);
  }

  void remove(Range range) {
    if (count(range) == 0) return;
    std::vector<Range> kept = within({0, range.begin});
    for (Range after : within({range.end, ranges_.back().end})) kept.push_back(after);
    ranges_ = std::move(kept);
  }

  void clear() { ranges_.clear(); }

  /// The parts of `range` that are in the set.
  std::vector<Range> within(Range range) const {
    std::vector<Range> parts;
    for (Range held : ranges_) {
      if (Range part = overlap(held, range); !part.empty()) parts.push_back(part);
    }
    return parts;
  }

  /// The parts of `range` that are not.
  std::vector<Range> missing(Range range) const {
    std::vector<Range> gaps;
    for (Range part : within(range)) {
      if (part.begin > range.begin) gaps.push_back({range.begin, part.begin});
      range.begin = part.end;
    }
    if (!range.empty()) gaps.push_back(range);
    return gaps;
  }

  std::size_t count(Range range) const {
    std::size_t total = 0;
    for (Range held : ranges_) total += overlap(held, range).size();
    return total;
  }

  bool covers(Range range) const { return count(range) == range.size(); }
  bool empty() const { return ranges_.empty(); }
  const std::vector<Range>& ranges() const { return ranges_; }

 private:
  std::vector<Range> ranges_;
};

}  // namespace coexec::detail
