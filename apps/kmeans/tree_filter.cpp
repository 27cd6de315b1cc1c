// A k-d tree of the centroids, for very many of them in a few columns.
#include "apps/common/tree.hpp"
#include "apps/kmeans/filter.hpp"

namespace coexec::kmeans {
namespace {

template <Real T>
class TreeFilter final : public Filter<T> {
 public:
  explicit TreeFilter(Dataset<T>& data) : data_(data) {}

  std::string name() const override { return "a k-d tree"; }
  /// All its time counts as doubt, since all of it depends on the data.
  double cost() const override { return 0; }
  double packing_cost(std::size_t /*passes*/) const override { return 0; }
  bool has_bounds() const override { return false; }

  bool prepare(Rows<T> centroids, const PassPlan& /*plan*/) override {
    k_ = centroids.count;
    tree_ = build_tree(data_.runtime(), centroids);
    return false;
  }
  Effort try_on(Rows<T> sample) const override {
    std::vector<Label> labels(sample.count);
    return search(sample, labels.data());
  }
  void adopt(const PassPlan& /*plan*/) override {}
  Effort label(Range rows, Label* labels, bool /*labelled*/, BoundUse /*use*/) override {
    std::vector<T> scratch;
    return search(data_.rows().slice(rows).in(scratch), labels);
  }

 private:
  Effort search(Rows<T> rows, Label* labels) const {
    const TreeSearch<T> descend = tree_search<T>();
    std::size_t measured = 0;
    for (std::size_t row = 0; row < rows.count; ++row) {
      Neighbour<T> nearest;
      measured += descend(tree_, rows[row].data(), {&nearest, 1}, 0);
      labels[row] = static_cast<Label>(nearest.row);
    }
    return {.pairs = rows.count * k_, .doubt = 2 * measured * tree_step_cost};
  }

  Dataset<T>& data_;
  std::size_t k_ = 0;
  KdTree<T> tree_;
};

}  // namespace

template <Real T>
std::unique_ptr<Filter<T>> make_tree_filter(Dataset<T>& data, std::size_t k) {
  if (data.rows().dims > most_tree_dims || k < 512 || data.rows().count < 4 * k) return nullptr;
  return std::make_unique<TreeFilter<T>>(data);
}

template std::unique_ptr<Filter<float>> make_tree_filter(Dataset<float>&, std::size_t);
template std::unique_ptr<Filter<double>> make_tree_filter(Dataset<double>&, std::size_t);

}  // namespace coexec::kmeans
