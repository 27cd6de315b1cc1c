#include "apps/kmeans/trial_filter.hpp"

namespace coexec::kmeans {

template <Real T>
TrialFilter<T>::TrialFilter(Dataset<T>& data, std::size_t k, std::size_t trials, Kernel kernel)
    : data_(data),
      k_(k),
      trials_(trials),
      // Early steps leave many pairs, and packing takes as long as several.
      wanted_(kernel != Kernel::plain && k >= 24 && data.rows().dims >= 16 &&
              k * data.rows().dims >= 2048) {}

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
void TrialFilter<T>::prepare(std::span<const std::size_t> drawn, Rows<T> candidates,
                             Rows<T> chosen) {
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
  for (std::size_t trial = 0; trial < trials_; ++trial) {
    const auto place = [&](ByteCopy<T>& copy, BytePanel& panel) {
      if (!data_.place().holds(drawn[trial]))
        return fill(panel, trial, copy.quantiser(), candidates.slice({trial, trial + 1}));
      const std::size_t row = drawn[trial] - data_.place().own.begin;
      const std::size_t within = row % ByteCopy<T>::block;
      ByteBuffer unkept;
      panel.set(trial, copy.get({row - within, row + 1}, unkept).from(within));
    };
    place(*whole_, *whole_panel_);
    if (prefix_) place(*prefix_, *prefix_panel_);
  }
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
