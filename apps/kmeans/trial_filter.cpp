#include "apps/kmeans/trial_filter.hpp"

#include "kernels/common/float_mode.hpp"

namespace coexec::kmeans {

template <Real T>
TrialFilter<T>::TrialFilter(Dataset<T>& data, std::size_t k, std::size_t trials, Kernel kernel)
    : data_(data),
      k_(k),
      trials_(trials),
      // Packing takes about as long as four steps by the definition.
      wanted_(kernel != Kernel::plain && k >= 24 && (getenv("SB") ? atoi(getenv("SB")) : data.rows().dims >= 48)) {}

template <Real T>
double TrialFilter<T>::cost() const {
  if (!active()) return 1;
  return 0.25 * static_cast<double>((prefix_ ? prefix_panel_ : whole_panel_)->format.width) /
         static_cast<double>(data_.rows().dims);
}

template <Real T>
void TrialFilter<T>::look_for_prefix(Rows<T> chosen) {
  // It leaves less as centroids are added.
  if (prefix_ || chosen.count < next_look_) return;
  next_look_ = 4 * chosen.count;
  const std::size_t lanes = whole_panel_->format.scorer->lanes;
  const std::size_t pairs = (k_ - chosen.count) * ((trials_ + lanes - 1) / lanes * lanes);
  prefix_ = data_.copies().prefix(whole_, chosen, static_cast<double>(pairs));
  if (!prefix_) return;
  prefix_panel_.emplace(prefix_->quantiser().format(), trials_);
  data_.runtime().log(Severity::info, "k-means++ scores a prefix of " +
                                          std::to_string(prefix_panel_->format.width) +
                                          " principal axes first");
}

template <Real T>
void TrialFilter<T>::prepare(Rows<T> candidates, Rows<T> chosen) {
  // Until there are a few centroids, most rows have a candidate that is nearer.
  if (chosen.count >= trials_ && std::exchange(wanted_, false)) {
    const std::optional quantiser = data_.copies().byte_quantiser(Fit::bulk);
    if (!quantiser || !data_.copies().has_room(ByteCopy<T>::row_bytes(*quantiser))) return;
    whole_ = data_.copies().bytes(Fit::bulk);
    whole_panel_.emplace(quantiser->format(), trials_);
    data_.runtime().log(Severity::info, "k-means++ tries its candidates through the 8-bit filter");
  } else if (whole_) {
    const std::size_t rows = rows_.exchange(0);
    resting_.turn(!active() || left_.exchange(0) > rows);
  }
  if (!active()) return;
  look_for_prefix(chosen);
  data_.runtime().for_each(prefix_ ? 2 : 1, 1, in_standard_mode([&](Range one) {
                             if (one.begin == 0) fill(*whole_panel_, 0, whole_->quantiser(), candidates);
                             if (one.begin == 1) fill(*prefix_panel_, 0, prefix_->quantiser(), candidates);
                           }));
}

template <Real T>
void TrialFilter<T>::shortlist(Range batch, std::span<const std::uint32_t> open, const T* nearest,
                               BytePairs& pairs) {
  const ByteQuantiser<T>& quantiser = whole_->quantiser();
  const ByteScorer& scorer = *quantiser.format().scorer;
  ByteBuffer unkept;
  const ByteRows whole = whole_->get(batch, unkept);
  std::array<float, batch_rows> limits;
  for (std::size_t row = 0; row < batch.size(); ++row) limits[row] = quantiser.score(nearest[row]);
  pairs.clear();
  scorer.list_within(prefix_ ? prefix_->get(batch, unkept) : whole, open,
                     prefix_ ? *prefix_panel_ : *whole_panel_, {.of_rows = limits.data()}, pairs);
  if (prefix_) {
    scorer.bound_pairs(whole, *whole_panel_, pairs);
    pairs.keep_if([&](std::size_t i) { return pairs.lower[i] <= limits[pairs.rows[i]]; });
  }
  rows_.fetch_add(open.size(), std::memory_order_relaxed);
  left_.fetch_add(pairs.size(), std::memory_order_relaxed);
}

template class TrialFilter<float>;
template class TrialFilter<double>;

}  // namespace coexec::kmeans
