#include "kernels/neighbours/points.hpp"

namespace coexec {

template <Real T>
std::size_t ScanFilter<T>::row_bytes() const {
  std::size_t total = words ? (words->words() + 1) * sizeof(QuantisedWord) : 0;
  for (const auto* part : {&bytes, &prefix})
    total += *part ? (*part)->format().width + sizeof(ByteTerms) : 0;
  return total;
}

template <Real T>
Points<T> Points<T>::slice(Range some) const {
  Points part{rows.slice(some), first + some.begin, filter};
  if (filter == nullptr) return part;
  if (filter->words) {
    part.packed = {packed.words + some.begin * packed.width, packed.half_norms + some.begin,
                   some.size(), packed.width};
  }
  if (filter->bytes) part.bytes = bytes.from(some.begin);
  if (filter->prefix) part.prefix = prefix.from(some.begin);
  return part;
}

template <Real T>
Packing<T>::Packing(const ScanFilter<T>& filter, Rows<T> rows)
    : points_{rows, 0, filter ? &filter : nullptr} {
  if (filter.words) {
    words_ = SharedArray<QuantisedWord>(rows.count * filter.words->words());
    half_norms_ = SharedArray<std::int32_t>(rows.count);
    points_.packed = {words_.data(), half_norms_.data(), rows.count, filter.words->words()};
  }
  if (filter.bytes) bytes_ = {filter.bytes->format(), rows.count};
  if (filter.prefix) prefix_ = {filter.prefix->format(), rows.count};
  points_.bytes = bytes_.rows();
  points_.prefix = prefix_.rows();
}

template <Real T>
void Packing<T>::pack(Range some) const {
  if (points_.filter == nullptr) return;
  const ScanFilter<T>& filter = *points_.filter;
  const Points<T> part = points_.slice(some);
  if (filter.bytes) filter.bytes->pack(part.rows, part.bytes);
  if (filter.prefix) filter.prefix->pack(part.rows, part.prefix);
  if (!filter.words) return;
  const std::size_t width = points_.packed.width;
  std::vector<std::uint32_t> out_of_range;
  filter.words->pack(part.rows, &words_[some.begin * width], out_of_range);
  scan_kernels().half_norms(&words_[some.begin * width], some.size(), width,
                            &half_norms_[some.begin]);
  for (const std::uint32_t row : out_of_range) half_norms_[some.begin + row] = out_of_range_norm;
}

template struct ScanFilter<float>;
template struct Points<float>;
template class Packing<float>;
template struct ScanFilter<double>;
template struct Points<double>;
template class Packing<double>;

}  // namespace coexec
