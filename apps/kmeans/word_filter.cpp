// The 16-bit filter, with Yinyang bounds.
#include "apps/common/sample_search.hpp"
#include "apps/kmeans/filter.hpp"
#include "apps/kmeans/grouping.hpp"
#include "kernels/common/float_mode.hpp"
#include "kernels/kmeans/recheck.hpp"

namespace coexec::kmeans {
namespace {

template <Real T>
class WordFilter final : public Filter<T> {
 public:
  /// With no groups, it keeps no bounds.
  WordFilter(Dataset<T>& data, std::size_t k, Fit fit, Quantiser<T> quantiser,
             std::size_t most_groups)
      : data_(data),
        fit_(fit),
        quantiser_(std::move(quantiser)),
        bounded_(most_groups > 0),
        panel_(k, data.rows().dims, bounded_ ? most_groups : 256) {
    panel_.slack = quantiser_.slack();
  }

  std::string name() const override {
    return std::string("the 16-bit filter") + (fit_ == Fit::core ? ", rescaled," : "") +
           (bounded_ ? " and Yinyang bounds" : "");
  }
  double cost() const override {
    // Making a row's bounds takes about as long as 100 terms of the definition.
    const double terms = static_cast<double>((panel_.k + 8) * (panel_.dims + 3));
    return word_filter_cost<T>(panel_.dims) +
           std::min(0.6, 100 / terms) * sizeof(float) / sizeof(T);
  }
  double packing_cost(std::size_t passes) const override {
    // In centroids that a row could be measured against instead. Most of it is new memory.
    const bool once = data_.copies().has_room(quantiser_.words() * sizeof(QuantisedWord));
    return (once ? 32.0 / static_cast<double>(passes) : 12.0) / static_cast<double>(panel_.k + 8);
  }
  bool has_bounds() const override { return bounded_; }

  bool prepare(Rows<T> centroids, const PassPlan& plan) override {
    // The first moves are long, so groups are worth making again while bounds do nothing yet.
    const bool regroup = centroids_.count == 0 || plan.since_cold == 0 ||
                         (bounded_ && panel_.groups > 1 && plan.since_cold == 1);
    centroids_ = centroids;
    each_centroid([&](Label label) {
      panel_.place(quantiser_, label, centroids[label]);
      if (!regroup) panel_.round(label);
    });
    if (regroup) {
      panel_.regroup(order_in_groups(
          data_.runtime(), rows_of(panel_.positions, panel_.dims), panel_.groups,
          [&](std::size_t group) { return std::min(panel_.k, group * panel_.group_size); }));
      each_centroid([&](Label label) { panel_.round(label); });
    }
    panel_.seal();
    return !regroup;
  }

  Effort try_on(Rows<T> sample) const override {
    PackedRows<T> packed(data_.runtime(), sample, quantiser_, false);
    std::vector<Label> labels(sample.count);
    return search(packed, sample, {0, sample.count}, labels.data(), BoundUse::none);
  }

  void adopt(const PassPlan& /*plan*/) override {
    packed_ = data_.copies().words(fit_);
    if (bounded_)
      bounds_ = data_.runtime().template allocate<Bound>(bounds_for(data_.rows().count));
  }

  Effort label(Range rows, Label* labels, bool /*labelled*/, BoundUse use) override {
    return search(*packed_, data_.rows(), rows, labels, use);
  }

 private:
  std::size_t bounds_for(std::size_t rows) const {
    return (rows + block_rows - 1) / block_rows * block_rows * (panel_.groups + 1);
  }

  template <class Step>
  void each_centroid(Step step) {
    data_.runtime().for_each(panel_.k, light_chunk(16 * panel_.dims),
                             in_standard_mode([&](Range some) {
                               for (std::size_t label = some.begin; label < some.end; ++label)
                                 step(static_cast<Label>(label));
                             }));
  }

  Effort search(PackedRows<T>& packed, StoredRows<T> all, Range rows, Label* labels,
                BoundUse use) const {
    std::vector<std::uint32_t> out_of_range;
    std::vector<QuantisedWord> unkept;
    Batch batch{packed.words(rows, out_of_range, unkept), rows.size(), nullptr, labels,
                panel_.groups};
    std::unique_ptr<Bound[]> scratch;  // NOLINT(modernize-avoid-c-arrays)
    if (use == BoundUse::none) {
      // NOLINTNEXTLINE(modernize-avoid-c-arrays)
      scratch = std::make_unique_for_overwrite<Bound[]>(bounds_for(rows.size()));
    }
    batch.bounds = scratch ? scratch.get() : &bounds_[bounds_for(rows.begin)];

    std::vector<std::uint32_t> doubtful;
    const std::size_t computed =
        yinyang_kernels().assign(panel_, batch, use == BoundUse::update, doubtful);
    const std::size_t pairs = rows.size() * panel_.k;
    return {.pairs = pairs,
            .skipped = pairs - computed * panel_.k / panel_.groups,
            .doubt = recheck(panel_, batch, all.slice(rows), centroids_, doubtful, out_of_range)};
  }

  Dataset<T>& data_;
  Fit fit_;
  Quantiser<T> quantiser_;
  bool bounded_;
  Panel panel_;
  Rows<T> centroids_;
  std::shared_ptr<PackedRows<T>> packed_;
  SharedArray<Bound> bounds_;
};

}  // namespace

template <Real T>
std::unique_ptr<Filter<T>> make_word_filter(Dataset<T>& data, std::size_t k, Fit fit,
                                            bool bounded) {
  std::optional<Quantiser<T>> quantiser = data.copies().word_quantiser(fit);
  if (!quantiser) return nullptr;
  // Where memory is short, groups are fewer and larger, or there are no bounds.
  constexpr std::size_t largest_group = 1024;
  const std::size_t affordable =
      data.copies().spare_beside(quantiser->words() * sizeof(QuantisedWord)) / sizeof(Bound);
  bounded &= affordable > std::min<std::size_t>(256, (k + largest_group - 1) / largest_group);
  return std::make_unique<WordFilter<T>>(data, k, fit, std::move(*quantiser),
                                         bounded ? std::min<std::size_t>(256, affordable - 1) : 0);
}

template std::unique_ptr<Filter<float>> make_word_filter(Dataset<float>&, std::size_t, Fit, bool);
template std::unique_ptr<Filter<double>> make_word_filter(Dataset<double>&, std::size_t, Fit, bool);

}  // namespace coexec::kmeans
