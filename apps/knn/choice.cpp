#include "apps/knn/choice.hpp"

#include "apps/common/prefix.hpp"
#include "apps/common/tree.hpp"

namespace coexec::knn {
namespace {

template <Real T>
class FilterTrial {
 public:
  FilterTrial(const Runtime& runtime, Rows<T> base, const Demand<T>& demand)
      : sample_(runtime, demand.queries, base, demand.wanted), dims_(base.dims) {}

  /// These return whether the filter leaves so little that no other need be tried.
  bool try_bytes(const Bulk<T>& bulk, bool rescaled) {
    const auto quantiser = ByteQuantiser<T>::fit(bulk, byte_scorers()[0]);
    return quantiser &&
           offer({.filter = {.bytes = quantiser}, .rescaled = rescaled}, byte_filter_cost<T>(dims_),
                 listed_cost * sample_.left_by(*quantiser));
  }
  bool try_words(const Bulk<T>& bulk, bool rescaled) {
    const auto quantiser = Quantiser<T>::fit(bulk);
    if (!quantiser) return false;
    const auto [out_of_range, left] = sample_.left_by(*quantiser);
    return offer({.filter = {.words = quantiser}, .rescaled = rescaled}, word_filter_cost<T>(dims_),
                 out_of_range + listed_cost * left);
  }

  Choice<T> best;

 private:
  /// A row that a filter lists takes as long as this many in a search by the definition.
  static constexpr double listed_cost = 30;

  bool offer(Choice<T> choice, double scanning, double doubt) {
    if (scanning + doubt < least_) {
      least_ = scanning + doubt;
      best = std::move(choice);
    }
    return doubt < 0.15;
  }

  SampleSearch<T> sample_;
  std::size_t dims_;
  double least_ = 1.1;  ///< The definition's own search also compares and transposes.
};

}  // namespace

template <Real T>
std::string Choice<T>::name() const {
  if (tree) return "a k-d tree";
  if (!filter) return "the definition alone";
  const std::string fit = rescaled ? ", rescaled" : "";
  if (filter.words) return "the 16-bit filter" + fit;
  std::string whole =
      std::string("the 8-bit filter (") + filter.bytes->format().scorer->name + ")" + fit;
  if (!filter.prefix) return whole;
  return "a prefix of " + std::to_string(filter.prefix->format().width) + " principal axes and " +
         whole;
}

template <Real T>
Choice<T> choose_search(const Runtime& runtime, Rows<T> base, Rows<T> sample,
                        const Demand<T>& demand, Kernel kernel) {
  if (kernel == Kernel::plain) return {};
  if (!demand.counts && tree_might_pay(base.count, base.dims, demand.searches) &&
      tree_pays(runtime, base, demand.queries, demand.wanted.nearest))
    return {.tree = true};

  const Bulk<T> bulk = bulk_of(sample);
  // The sample would be much of so small a job. A query still gives up a filter that fails it.
  const double pairs = static_cast<double>(base.count) * static_cast<double>(demand.searches);
  if (pairs < 0x1p21) return {.filter = {.words = Quantiser<T>::fit(bulk)}};

  // Rotating a row takes as long as 8 bits save on a hundred queries.
  // Counts come a few at a time, so they need the copy to be kept.
  const bool bytes = base.dims >= 96 && demand.searches >= 256 && !byte_scorers().empty() &&
                     !(demand.counts && 3 * base.values().size_bytes() > runtime.host_room());
  FilterTrial<T> trial(runtime, base, demand);
  if (!(bytes && trial.try_bytes(bulk, false)) && !trial.try_words(bulk, false)) {
    const std::optional<Bulk<T>> core = core_of(sample, bulk);
    if (core && !(bytes && trial.try_bytes(*core, true))) trial.try_words(*core, true);
  }
  ScanFilter<T>& filter = trial.best.filter;
  if (filter.bytes && !demand.counts) {
    filter.prefix =
        choose_prefix<T>(runtime, *filter.bytes,
                         {demand.queries, base, pairs,
                          static_cast<double>(base.count + demand.searches), demand.wanted});
  }
  return std::move(trial.best);
}

template struct Choice<float>;
template struct Choice<double>;
template Choice<float> choose_search(const Runtime&, Rows<float>, Rows<float>, const Demand<float>&,
                                     Kernel);
template Choice<double> choose_search(const Runtime&, Rows<double>, Rows<double>,
                                      const Demand<double>&, Kernel);

}  // namespace coexec::knn
