// The 8-bit filter, with Elkan's bounds and, where it pays, a prefix of principal axes.
#include "apps/common/sample_search.hpp"
#include "apps/kmeans/filter.hpp"
#include "kernels/common/float_mode.hpp"
#include "kernels/kmeans/elkan.hpp"

namespace coexec::kmeans {
namespace {

template <Real T>
class ByteFilter final : public Filter<T> {
 public:
  /// With no groups, it keeps no bounds.
  ByteFilter(Dataset<T>& data, std::size_t k, Fit fit, ByteQuantiser<T> quantiser,
             std::size_t most_groups)
      : data_(data),
        fit_(fit),
        quantiser_(std::move(quantiser)),
        bounded_(most_groups > 0),
        packed_(quantiser_, k, data.rows().dims, bounded_ ? most_groups : 32) {}

  std::string name() const override {
    return std::string("the 8-bit filter (") + quantiser_.format().scorer->name + ")" +
           (fit_ == Fit::core ? ", rescaled," : "") + (bounded_ ? " and Elkan's bounds" : "");
  }
  double cost() const override { return byte_filter_cost<T>(data_.rows().dims); }
  double packing_cost(std::size_t passes) const override {
    // In centroids that a row could be measured against instead.
    const bool once = data_.copies().has_room(ByteCopy<T>::row_bytes(quantiser_));
    return 80.0 / static_cast<double>((once ? passes : 1) * (packed_.whole.count + 8));
  }
  bool has_bounds() const override { return bounded_; }

  bool prepare(Rows<T> centroids, const PassPlan& plan) override {
    centroids_ = centroids;
    starting_ = plan.repeated && plan.since_cold == 0;
    in_chunks([&](Range some) { packed_.place(centroids, some); });
    packed_.seal();
    if (whole_) prepare_prefix(plan);
    return true;
  }

  Effort try_on(Rows<T> sample) const override {
    const ByteBuffer bytes(quantiser_, sample);
    std::vector<Label> labels(sample.count);
    Effort effort = assign_wide<T>(
        packed_, centroids_, {.rows = sample, .whole = bytes.rows(), .labels = labels.data()});
    // Later passes leave about half as much: means are shorter than rows, and so are their margins.
    if (starting_) effort.doubt /= 2;
    return effort;
  }

  void adopt(const PassPlan& plan) override {
    whole_ = data_.copies().bytes(fit_);
    const std::size_t rows = bounded_ ? data_.rows().count : 0;
    upper_ = data_.runtime().template allocate<Bound>(rows);
    lower_ = data_.runtime().template allocate<Bound>(rows * packed_.grouping.groups);
    prepare_prefix(plan);
  }

  Effort label(Range rows, Label* labels, bool labelled, BoundUse use) override {
    ByteBuffer unkept;
    ByteBatch<T> batch{.rows = data_.rows().slice(rows),
                       .whole = whole_->get(rows, unkept),
                       .prefix = prefix_ ? prefix_->get(rows, unkept) : ByteRows(),
                       .labels = labels,
                       .labelled = labelled,
                       .use = use};
    if (use != BoundUse::none) {
      batch.upper = &upper_[rows.begin];
      batch.lower = &lower_[rows.begin * packed_.grouping.groups];
    }
    return assign_wide(packed_, centroids_, batch);
  }

 private:
  template <class Step>
  void in_chunks(Step step) {
    // A chunk has whole strips, which two threads would otherwise share.
    data_.runtime().for_each(centroids_.count, 32, in_standard_mode(step));
  }

  void prepare_prefix(const PassPlan& plan) {
    const std::size_t width = quantiser_.format().width;
    if (prefix_ && plan.since_cold > 1 &&
        plan.last.prefixed * all_cost(prefix_->quantiser().format().width) +
                plan.last.after_prefix * pair_cost(width) >
            plan.last.prefixed * all_cost(width)) {
      data_.runtime().log(Severity::info, "the CPU drops the prefix, which leaves too much");
      prefix_.reset();
    }
    // A fit starts from rows, which a prefix tells apart far less well than the means to come.
    const bool anew = !prefix_;
    if (plan.since_cold >= (plan.repeated ? 1 : 0) && !std::exchange(looked_for_prefix_, true)) {
      // Bounds soon do most of the work.
      const std::size_t passes = bounded_ ? std::min<std::size_t>(plan.to_come, 8) : plan.to_come;
      prefix_ =
          data_.copies().prefix(whole_, centroids_, static_cast<double>(centroids_.count * passes));
      if (!prefix_) return;
      packed_.prefix.emplace(prefix_->quantiser().format(), centroids_.count);
      data_.runtime().log(Severity::info, "the CPU scores a prefix of " +
                                              std::to_string(packed_.prefix->format.width) +
                                              " principal axes first");
    }
    if (prefix_)
      in_chunks([&](Range some) { packed_.place_prefix(prefix_->quantiser(), some, anew); });
  }

  Dataset<T>& data_;
  Fit fit_;
  ByteQuantiser<T> quantiser_;
  bool bounded_;
  ByteCentroids<T> packed_;
  Rows<T> centroids_;
  std::shared_ptr<ByteCopy<T>> whole_;
  std::shared_ptr<ByteCopy<T>> prefix_;
  bool starting_ = false;
  bool looked_for_prefix_ = false;
  SharedArray<Bound> upper_;
  SharedArray<Bound> lower_;
};

}  // namespace

template <Real T>
std::unique_ptr<Filter<T>> make_byte_filter(Dataset<T>& data, std::size_t k, Fit fit,
                                            bool bounded) {
  std::optional<ByteQuantiser<T>> quantiser = data.copies().byte_quantiser(fit);
  if (!quantiser) return nullptr;
  // The copy, a prefix and the bounds stay within the size of the data in float32. There are fewer
  // bounds where the clusters' sums take much of that.
  const std::size_t dims = data.rows().dims;
  const std::size_t wanted = 32 + (64 * k > data.rows().count ? dims / 2 : dims * 3 / 4);
  const std::size_t room = data.copies().spare_beside(ByteCopy<T>::row_bytes(*quantiser));
  const std::size_t groups = std::min({room / 2 / sizeof(Bound), wanted, std::size_t{1024}});
  return std::make_unique<ByteFilter<T>>(data, k, fit, std::move(*quantiser),
                                         bounded && groups >= 32 ? groups : 0);
}

template std::unique_ptr<Filter<float>> make_byte_filter(Dataset<float>&, std::size_t, Fit, bool);
template std::unique_ptr<Filter<double>> make_byte_filter(Dataset<double>&, std::size_t, Fit, bool);

}  // namespace coexec::kmeans
