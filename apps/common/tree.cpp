// The first halvings are those of a sample, which deal the rows to buckets in one pass. Each bucket
// is then halved by itself.
#include "apps/common/tree.hpp"

#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "apps/common/points.hpp"
#include "kernels/common/float_mode.hpp"

namespace coexec {
namespace {

/// A row by one of its values. Copies are ordered by their number, and so are halved too.
template <Real T>
using Keyed = Neighbour<T>;

template <Real T>
struct Cut {
  std::size_t column = 0;
  Keyed<T> middle;
};

/// Moves the lower half of `members` by their widest column to the front.
template <Real T>
Cut<T> halve_rows(Rows<T> rows, std::span<Keyed<T>> members) {
  if (members.empty()) return {};
  // The middle of a few rows shows the spread, where all of them would show an outlier's.
  constexpr std::size_t enough = 24;
  std::array<T, most_tree_dims> spread{};
  const std::size_t stride = members.size() / enough + 1;
  for (std::size_t i = stride; i < members.size(); i += stride) {
    const T* a = rows[members[i].row].data();
    const T* b = rows[members[i / stride / 2 * stride].row].data();
    for (std::size_t j = 0; j < rows.dims; ++j) spread[j] += std::abs(a[j] - b[j]);
  }
  const auto column = static_cast<std::size_t>(std::ranges::max_element(spread) - spread.begin());
  for (Keyed<T>& member : members) member.distance = rows[member.row][column];
  const auto middle = members.begin() + static_cast<std::ptrdiff_t>(members.size() / 2);
  std::nth_element(members.begin(), middle, members.end());
  return {column, *middle};
}

template <Real T>
class TreeBuilder {
 public:
  TreeBuilder(const Runtime& runtime, Rows<T> rows, std::size_t first)
      : runtime_(runtime),
        rows_(rows),
        first_(first),
        depth_(std::bit_width((rows.count - 1) / leaf_rows)),
        top_(std::min<std::size_t>(8, depth_ - std::min<std::size_t>(depth_, 5))),
        tree_{.dims = rows.dims,
              .starts = SharedArray<std::uint32_t>((std::size_t{1} << depth_) + 1),
              .rows = SharedArray<std::uint32_t>(rows.count),
              .values = SharedArray<T>(rows.values().size() + KdTree<T>::spare_values)} {}

  KdTree<T> build() {
    for (std::size_t boxes = std::size_t{1} << depth_; tree_.levels.empty() || boxes > 1;) {
      boxes = (boxes + fanout - 1) / fanout;
      tree_.levels.push_back({SharedArray<T>(boxes * rows_.dims * 2 * fanout),
                              SharedArray<std::uint32_t>(boxes * fanout)});
    }
    std::fill(tree_.values.end() - KdTree<T>::spare_values, tree_.values.end(), 0);
    tree_.starts[std::size_t{1} << depth_] = static_cast<std::uint32_t>(rows_.count);
    const std::vector<std::size_t> buckets = deal();
    runtime_.for_each(buckets.size() - 1, 1, in_standard_mode([&](Range one) {
                        fill_bucket(one.begin, {buckets[one.begin], buckets[one.end]});
                      }));
    for (std::size_t level = 0; level < tree_.levels.size(); ++level) {
      runtime_.for_each(tree_.levels[level].lowest_rows.size(), 16 * fanout,
                        in_standard_mode([&](Range boxes) {
                          for (std::size_t box = boxes.begin; box < boxes.end; ++box)
                            enclose(level, box);
                        }));
    }
    return std::move(tree_);
  }

 private:
  static constexpr std::size_t leaf_rows = 32;
  static constexpr std::size_t fanout = KdTree<T>::fanout;

  /// Node n's halves are 2n and 2n + 1.
  std::vector<Cut<T>> cuts_of_a_sample() const {
    std::vector<Keyed<T>> sample(top_ > 0 ? std::size_t{32} << top_ : 0);
    for (std::size_t i = 0; i < sample.size(); ++i)
      sample[i].row = static_cast<std::uint32_t>(Random(0).below(i, rows_.count));
    std::vector<Cut<T>> cuts(std::size_t{1} << top_);
    for (std::size_t nodes = 1; nodes < cuts.size(); nodes *= 2) {
      const std::size_t size = sample.size() / nodes;
      runtime_.for_each(nodes, 1024 / size + 1, in_standard_mode([&](Range some) {
                          for (std::size_t i = some.begin; i < some.end; ++i)
                            cuts[nodes + i] = halve_rows<T>(rows_, {&sample[i * size], size});
                        }));
    }
    return cuts;
  }

  /// Lists the rows by bucket, and returns where each bucket starts.
  std::vector<std::size_t> deal() {
    const std::vector<Cut<T>> cuts = cuts_of_a_sample();
    const std::size_t count = cuts.size();
    const std::size_t chunk = std::max<std::size_t>(4096, rows_.count / 256);
    const std::size_t chunks = (rows_.count + chunk - 1) / chunk;
    const SharedArray<std::uint8_t> bucket_of(rows_.count);
    std::vector<std::uint32_t> places(chunks * count);
    runtime_.for_each(rows_.count, chunk, in_standard_mode([&](Range some) {
                        // Several rows at a time, since each step waits for the last.
                        std::array<std::size_t, 16> nodes;
                        for (std::size_t first = some.begin; first < some.end;
                             first += nodes.size()) {
                          const std::size_t size = std::min(nodes.size(), some.end - first);
                          nodes.fill(1);
                          for (std::size_t level = 0; level < top_; ++level) {
                            for (std::size_t i = 0; i < size; ++i)
                              nodes[i] = 2 * nodes[i] + is_above(cuts[nodes[i]], first + i);
                          }
                          for (std::size_t i = 0; i < size; ++i) {
                            bucket_of[first + i] = static_cast<std::uint8_t>(nodes[i] - count);
                            ++places[some.begin / chunk * count + nodes[i] - count];
                          }
                        }
                      }));
    std::vector<std::size_t> starts(count + 1);
    for (std::size_t bucket = 0, at = 0; bucket < count; starts[++bucket] = at) {
      for (std::size_t part = 0; part < chunks; ++part)
        at += std::exchange(places[part * count + bucket], static_cast<std::uint32_t>(at));
    }
    runtime_.for_each(rows_.count, chunk, [&](Range some) {
      std::uint32_t* next = &places[some.begin / chunk * count];
      for (std::size_t row = some.begin; row < some.end; ++row)
        tree_.rows[next[bucket_of[row]]++] = static_cast<std::uint32_t>(row);
    });
    return starts;
  }

  std::size_t is_above(const Cut<T>& cut, std::size_t row) const {
    const T value = rows_[row][cut.column];
    return static_cast<std::size_t>(value > cut.middle.distance) |
           (static_cast<std::size_t>(value == cut.middle.distance) &
            static_cast<std::size_t>(row >= cut.middle.row));
  }

  void fill_bucket(std::size_t bucket, Range places) {
    const std::vector<std::uint32_t> picks(tree_.rows.begin() + places.begin,
                                           tree_.rows.begin() + places.end);
    const std::vector<T> values = gather(rows_, picks);
    std::vector<Keyed<T>> members(picks.size());
    for (std::uint32_t i = 0; i < members.size(); ++i) members[i].row = i;
    divide(rows_of(values, rows_.dims), picks, members, places.begin, bucket, top_);
  }

  void divide(Rows<T> rows, std::span<const std::uint32_t> numbers, std::span<Keyed<T>> members,
              std::size_t place, std::size_t node, std::size_t depth) {
    if (depth < depth_) {
      halve_rows(rows, members);
      const std::size_t half = members.size() / 2;
      divide(rows, numbers, members.first(half), place, 2 * node, depth + 1);
      return divide(rows, numbers, members.subspan(half), place + half, 2 * node + 1, depth + 1);
    }
    tree_.starts[node] = static_cast<std::uint32_t>(place);
    for (std::size_t i = 0; i < members.size(); ++i) {
      tree_.rows[place + i] = static_cast<std::uint32_t>(first_ + numbers[members[i].row]);
      for (std::size_t j = 0; j < rows.dims; ++j)
        tree_.values[place * rows.dims + j * members.size() + i] = rows[members[i].row][j];
    }
  }

  /// Makes the box of a leaf's rows, or of a node's boxes.
  void enclose(std::size_t level, std::size_t box) {
    const std::size_t dims = rows_.dims;
    std::size_t size = 0;
    const T* values = nullptr;
    const std::uint32_t* rows = nullptr;
    if (level == 0 && box + 1 < tree_.starts.size()) {
      size = tree_.starts[box + 1] - tree_.starts[box];
      values = &tree_.values[tree_.starts[box] * dims];
      rows = &tree_.rows[tree_.starts[box]];
    } else if (level > 0 && box * fanout < tree_.levels[level - 1].lowest_rows.size()) {
      size = fanout;
      values = &tree_.levels[level - 1].edges[box * dims * 2 * fanout];
      rows = &tree_.levels[level - 1].lowest_rows[box * fanout];
    }
    T* edges = &tree_.levels[level].edges[box / fanout * dims * 2 * fanout + box % fanout];
    for (std::size_t j = 0; j < dims; ++j, edges += 2 * fanout) {
      const T* low = values + j * (level == 0 ? size : 2 * size);
      const T* high = level == 0 ? low : low + size;
      T least = std::numeric_limits<T>::infinity();
      T greatest = -least;
      for (std::size_t i = 0; i < size; ++i) {
        least = std::min(least, low[i]);
        greatest = std::max(greatest, high[i]);
      }
      edges[0] = least;
      edges[fanout] = greatest;
    }
    tree_.levels[level].lowest_rows[box] =
        std::accumulate(rows, rows + size, Neighbour<T>().row,
                        [](std::uint32_t a, std::uint32_t b) { return std::min(a, b); });
  }

  const Runtime& runtime_;
  Rows<T> rows_;
  std::size_t first_;
  std::size_t depth_;  ///< Halvings down to a leaf,
  std::size_t top_;    ///< and to a bucket.
  KdTree<T> tree_;
};

}  // namespace

template <Real T>
KdTree<T> build_tree(const Runtime& runtime, Rows<T> rows, std::size_t first) {
  return TreeBuilder<T>(runtime, rows, first).build();
}

bool tree_might_pay(std::size_t rows, std::size_t dims, std::size_t queries) {
  // Building takes about as long as a full search for half this many queries.
  constexpr std::size_t least_queries = 2048;
  return dims <= most_tree_dims && rows >= 2048 && queries >= least_queries;
}

template <Real T>
bool tree_pays(const Runtime& runtime, Rows<T> base, Rows<T> queries, std::size_t k) {
  const std::vector<T> some_base =
      gather_sample(runtime, base, std::clamp<std::size_t>(base.count / 16, 2048, 16384));
  const std::vector<T> some_queries = gather_sample(runtime, queries, 48, Random(1));
  const Rows<T> sample = rows_of(some_base, base.dims);
  const Rows<T> probes = rows_of(some_queries, base.dims);
  const KdTree<T> tree = build_tree(runtime, sample);
  std::vector<Neighbour<T>> list(std::min(k, 2 + k * sample.count / base.count));
  std::size_t measured = 0;
  for (std::size_t probe = 0; probe < probes.count; ++probe) {
    std::ranges::fill(list, Neighbour<T>());
    measured += tree_search<T>()(tree, probes[probe].data(), list, 0);
  }
  // A search measures a smaller part of a larger tree, unless it measures most of it.
  const double part =
      static_cast<double>(measured) / static_cast<double>(probes.count * sample.count);
  const double growth = static_cast<double>(base.count) / static_cast<double>(sample.count);
  runtime.log(Severity::debug, "a search of a sample's k-d tree measures " +
                                   std::to_string(100 * part) + "% of its rows");
  return std::pow(part, 1 + std::log2(growth) / 6) * 2 * tree_step_cost < 1;
}

template KdTree<float> build_tree(const Runtime&, Rows<float>, std::size_t);
template KdTree<double> build_tree(const Runtime&, Rows<double>, std::size_t);
template bool tree_pays(const Runtime&, Rows<float>, Rows<float>, std::size_t);
template bool tree_pays(const Runtime&, Rows<double>, Rows<double>, std::size_t);

}  // namespace coexec
