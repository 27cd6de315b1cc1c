#include "kernels/distance/kd_tree.hpp"

#include <bit>

#include "kernels/common/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/distance/kd_tree.cpp"
#include <hwy/foreach_target.h>

#include "kernels/distance/definition-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace coexec::HWY_NAMESPACE {
namespace {

/// A query's distances to a tree's boxes and rows.
template <class T>
class Probe {
 protected:
  using D = hn::ScalableTag<T>;
  static constexpr std::size_t lanes = hn::MaxLanes(D());
  static constexpr std::size_t fanout = KdTree<T>::fanout;
  static constexpr std::size_t piece = 64;
  static constexpr T far = std::numeric_limits<T>::infinity();
  using Bounds = std::array<Vector<T>, fanout / lanes>;

  Probe(const KdTree<T>& tree, const T* query) : tree_(tree), query_(query) {}

  HWY_INLINE void measure_boxes(std::size_t level, std::size_t node, Bounds& bounds) {
    const D d;
    const T* edges = &tree_.levels[level].edges[node * tree_.dims * 2 * fanout];
    bounds.fill(hn::Zero(d));
    for (std::size_t j = 0; j < tree_.dims; ++j, edges += 2 * fanout) {
      const auto x = hn::Set(d, query_[j]);
      for (std::size_t v = 0; v < bounds.size(); ++v) {
        const auto corner = hn::Max(hn::Min(x, hn::Load(d, edges + fanout + v * lanes)),
                                    hn::Load(d, edges + v * lanes));
        bounds[v] = add_square<T>(x, corner, bounds[v]);
      }
    }
    measured_ += fanout;
  }

  /// Calls `admit(bits, distances, rows)` for each piece of the leaf, with a bit for each row that
  /// is no farther than `limit`, which `admit` may lower.
  template <class Admit>
  HWY_INLINE void scan(std::size_t leaf, const T& limit, Admit admit) {
    const D d;
    const std::size_t start = tree_.starts[leaf];
    const std::size_t size = tree_.starts[leaf + 1] - start;
    const T* values = &tree_.values[start * tree_.dims];
    measured_ += size;
    for (std::size_t first = 0; first < size; first += piece) {
      std::array<T, piece> distances;
      const std::size_t count = std::min(piece, size - first);
      std::uint64_t near = 0;
      for (std::size_t at = 0; at < count; at += lanes) {
        auto sum = hn::Zero(d);
        for (std::size_t j = 0; j < tree_.dims; ++j)
          sum = add_square<T>(hn::Set(d, query_[j]), hn::LoadU(d, values + j * size + first + at),
                              sum);
        hn::StoreU(sum, d, &distances[at]);
        near |= std::uint64_t{bits_of(hn::Le(sum, hn::Set(d, limit)))} << at;
      }
      near &= ~std::uint64_t{0} >> (piece - count);
      if (near != 0) admit(near, distances.data(), &tree_.rows[start + first]);
    }
  }

  static HWY_INLINE std::uint32_t bits_of(hn::Mask<D> mask) {
    std::uint64_t bits = 0;
    hn::StoreMaskBits(D(), mask, reinterpret_cast<std::uint8_t*>(&bits));
    return static_cast<std::uint32_t>(bits);
  }

  const KdTree<T>& tree_;
  const T* query_;
  std::size_t measured_ = 0;
};

template <class T>
class RadiusDescent : Probe<T> {
 public:
  /// `matches` are those of this query alone. Their edge is finite, so no empty box is within it.
  RadiusDescent(const KdTree<T>& tree, const T* query, const Matches<T>& matches)
      : Probe<T>(tree, query), matches_(matches), edge_(matches.edge(0)) {}

  void visit(std::size_t level, std::size_t node) {
    typename Probe<T>::Bounds bounds;
    this->measure_boxes(level, node, bounds);
    std::uint32_t within = 0;
    for (std::size_t v = 0; v < bounds.size(); ++v) {
      within |= this->bits_of(hn::Le(bounds[v], hn::Set(hn::ScalableTag<T>(), edge_)))
                << v * this->lanes;
    }
    const auto admit = [&](std::uint64_t near, const T* distances, const std::uint32_t* rows) {
      for (; near != 0; near &= near - 1)
        matches_.offer(0, rows[std::countr_zero(near)], distances[std::countr_zero(near)]);
    };
    for (; within != 0; within &= within - 1) {
      const std::size_t box = node * this->fanout + std::countr_zero(within);
      level == 0 ? this->scan(box, edge_, admit) : visit(level - 1, box);
    }
  }

 private:
  Matches<T> matches_;
  T edge_;
};

template <class T>
class Descent : Probe<T> {
 public:
  Descent(const KdTree<T>& tree, const T* query, std::span<Neighbour<T>> list, T enough)
      : Probe<T>(tree, query), list_(list), enough_(enough) {}

  std::size_t run() {
    visit(this->tree_.levels.size() - 1, 0);
    return this->measured_;
  }

 private:
  using Probe<T>::far, Probe<T>::piece;

  /// Its boxes, the nearest first.
  void visit(std::size_t level, std::size_t node) {
    const hn::ScalableTag<T> d;
    const typename KdTree<T>::Level& boxes = this->tree_.levels[level];
    typename Probe<T>::Bounds bounds;
    this->measure_boxes(level, node, bounds);
    while (!(list_.back().distance < enough_)) {
      auto least = bounds[0];
      for (std::size_t v = 1; v < bounds.size(); ++v) least = hn::Min(least, bounds[v]);
      least = hn::MinOfLanes(d, least);
      const T bound = hn::GetLane(least);
      if (bound > list_.back().distance || bound == far) return;
      std::uint32_t nearest = 0;
      for (std::size_t v = 0; v < bounds.size(); ++v) {
        const auto is_least = hn::Eq(bounds[v], least);
        nearest |= this->bits_of(is_least) << v * this->lanes;
        bounds[v] = hn::IfThenElse(is_least, hn::Set(d, far), bounds[v]);
      }
      for (; nearest != 0 && !(list_.back().distance < enough_); nearest &= nearest - 1) {
        const std::size_t box = node * this->fanout + std::countr_zero(nearest);
        if (bound >= list_.back().distance &&
            !(Neighbour<T>{bound, boxes.lowest_rows[box]} < list_.back()))
          continue;
        level == 0 ? scan_leaf(box) : visit(level - 1, box);
      }
    }
  }

  void scan_leaf(std::size_t leaf) {
    this->scan(leaf, list_.back().distance, [&](auto... found) HWY_ATTR { admit(found...); });
  }

  void admit(std::uint64_t near, const T* distances, const std::uint32_t* rows) {
    constexpr std::size_t short_list = 48;
    if (list_.size() > short_list) return admit_together(near, distances, rows);
    for (; near != 0; near &= near - 1) {
      const int i = std::countr_zero(near);
      const Neighbour<T> found{distances[i], rows[i]};
      if (!(found < list_.back())) continue;
      std::size_t at = list_.size() - 1;
      for (; at > 0 && found < list_[at - 1]; --at) list_[at] = list_[at - 1];
      list_[at] = found;
    }
  }

  HWY_NOINLINE void admit_together(std::uint64_t near, const T* distances,
                                   const std::uint32_t* rows) {
    std::array<Neighbour<T>, piece> found;
    std::size_t count = 0;
    for (; near != 0; near &= near - 1)
      found[count++] = {distances[std::countr_zero(near)], rows[std::countr_zero(near)]};
    std::sort(found.begin(), found.begin() + count);
    merge_lists<T>(list_, {found.data(), count});
  }

  std::span<Neighbour<T>> list_;
  T enough_;
};

template <class T>
std::size_t descend(const KdTree<T>& tree, const T* query, std::span<Neighbour<T>> list, T enough) {
  return Descent<T>(tree, query, list, enough).run();
}

template <class T>
void match(const KdTree<T>& tree, Rows<T> queries, const Matches<T>& matches) {
  for (std::size_t query = 0; query < queries.count; ++query) {
    RadiusDescent<T>(tree, queries[query].data(), matches.slice({query, query + 1}))
        .visit(tree.levels.size() - 1, 0);
  }
}

}  // namespace

std::tuple<TreeSearch<float>, TreeSearch<double>, decltype(&match<float>), decltype(&match<double>)>
tree_searches() {
  return {descend<float>, descend<double>, match<float>, match<double>};
}

}  // namespace coexec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace coexec {

HWY_EXPORT(tree_searches);

template <Real T>
TreeSearch<T> tree_search() {
  return std::get<TreeSearch<T>>(HWY_DYNAMIC_DISPATCH(tree_searches)());
}

template <Real T>
void match_in_tree(const KdTree<T>& tree, Rows<T> queries, const Matches<T>& matches) {
  std::get<decltype(&match_in_tree<T>)>(HWY_DYNAMIC_DISPATCH(tree_searches)())(tree, queries,
                                                                               matches);
}

template void match_in_tree(const KdTree<float>&, Rows<float>, const Matches<float>&);
template void match_in_tree(const KdTree<double>&, Rows<double>, const Matches<double>&);
template TreeSearch<float> tree_search();
template TreeSearch<double> tree_search();

}  // namespace coexec
#endif
