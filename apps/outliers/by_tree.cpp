#include "apps/outliers/by_tree.hpp"

#include <atomic>

#include "apps/common/points.hpp"
#include "apps/common/tree.hpp"
#include "apps/outliers/leaders.hpp"
#include "kernels/common/float_mode.hpp"

namespace coexec::outliers {
namespace {

template <Real T>
class TreeScan {
 public:
  TreeScan(const Runtime& runtime, Rows<T> rows, const Options& options)
      : runtime_(runtime),
        rows_(rows),
        found_(options.k + 1),
        reserved_(reserve_room(runtime, rows.count * tree_row_bytes<T>(rows.dims))),
        tree_(build_tree(runtime, rows)),
        leaders_(options),
        threats_(runtime.workers()) {}

  /// Runs of rows that are near each other come in a scattered order, in batches that double.
  Result run() {
    const std::size_t runs = (rows_.count + run_rows - 1) / run_rows;
    const std::size_t stride = scattering_stride(runs);
    const std::size_t bytes =
        std::min(buffer_bytes(runtime_, rows_.values().size_bytes(), 4), std::size_t{8} << 20);
    const std::size_t most = std::max<std::size_t>(
        runtime_.workers(), bytes / (run_rows * found_ * sizeof(Neighbour<T>)));
    for (std::size_t done = 0; done < runs;) {
      const std::size_t size = std::min({done + 4, most, runs - done});
      runtime_.for_each(
          size, 1, in_standard_mode([&](const Chunk& one) {
            const std::size_t first = (done + one.begin) * stride % runs * run_rows;
            search({first, std::min(rows_.count, first + run_rows)}, threats_[one.worker]);
          }));
      done += size;
      for (Threats& threats : threats_) {
        for (std::size_t i = 0; i < threats.rows.size(); ++i)
          leaders_.offer(threats.rows[i], {&threats.lists[i * found_ + 1], found_ - 1});
        threats = {};
      }
    }
    return {leaders_.finish(), pairs_};
  }

 private:
  static constexpr std::size_t run_rows = 64;

  struct alignas(64) Threats {
    std::vector<std::uint32_t> rows;
    std::vector<Neighbour<T>> lists;
  };

  /// A row's nearest is itself, or a copy that is as near.
  void search(Range places, Threats& threats) {
    const std::vector<std::uint32_t> picks(&tree_.rows[places.begin],
                                           &tree_.rows[places.begin] + places.size());
    const std::vector<T> values = gather(rows_, picks);
    const T enough = leaders_.full() ? leaders_.harmless() : 0;
    const TreeSearch<T> descend = tree_search<T>();
    std::vector<Neighbour<T>> list(found_);
    std::size_t pairs = 0;
    for (std::size_t i = 0; i < picks.size(); ++i) {
      std::ranges::fill(list, Neighbour<T>());
      pairs += descend(tree_, &values[i * rows_.dims], list, enough);
      if (list.back().distance < enough) continue;
      if (leaders_.full() && !leaders_.threatened_by(picks[i], std::span(list).subspan(1)))
        continue;
      threats.rows.push_back(picks[i]);
      threats.lists.insert(threats.lists.end(), list.begin(), list.end());
    }
    pairs_ += pairs;
  }

  const Runtime& runtime_;
  Rows<T> rows_;
  std::size_t found_;
  SharedArray<char> reserved_;
  KdTree<T> tree_;
  Leaders<T> leaders_;
  std::vector<Threats> threats_;
  std::atomic<std::size_t> pairs_ = 0;
};

}  // namespace

template <Real T>
std::optional<Result> find_by_tree(const Runtime& runtime, Rows<T> rows, const Options& options) {
  // Every row fills a list here, and beyond this ORCA's counting is quicker.
  constexpr std::size_t longest_list = 32;
  if (options.kernel == Kernel::plain || options.k > longest_list ||
      !tree_might_pay(rows.count, rows.dims, rows.count) ||
      beyond_room(runtime,
                  rows.values().size_bytes() + rows.count * tree_row_bytes<T>(rows.dims)) ||
      !tree_pays(runtime, rows, rows, options.k + 1))
    return std::nullopt;
  runtime.log(Severity::info, "the CPU searches through a k-d tree");
  return TreeScan<T>(runtime, rows, options).run();
}

template std::optional<Result> find_by_tree(const Runtime&, Rows<float>, const Options&);
template std::optional<Result> find_by_tree(const Runtime&, Rows<double>, const Options&);

}  // namespace coexec::outliers
