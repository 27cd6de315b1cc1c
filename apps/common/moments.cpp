#include "apps/common/moments.hpp"

#include <algorithm>
#include <array>
#include <mutex>

#include "apps/common/paging.hpp"
#include "kernels/common/float_mode.hpp"

namespace coexec {
namespace {

template <Real T, class Term>
std::vector<ExactSum> sum_columns(const Runtime& runtime, StoredRows<T> rows,
                                  const Collective& ranks, Term term) {
  // A strip of columns at a time keeps their sums in the cache, however wide the rows.
  constexpr std::size_t strip = 16;
  constexpr std::size_t band = 8192;
  const std::size_t strips = (rows.dims + strip - 1) / strip;
  std::vector<ExactSum> totals(rows.dims);
  std::mutex mutex;
  runtime.for_each((rows.count + band - 1) / band * strips, 1, in_standard_mode([&](Range task) {
                     const std::size_t top = task.begin / strips * band;
                     const std::size_t left = task.begin % strips * strip;
                     std::vector<ExactSum> sums(std::min(strip, rows.dims - left));
                     in_steps(runtime, std::min(band, rows.count - top),
                              step_of(rows.dims * sizeof(T)), [&](Range some) {
                                for (std::size_t row = top + some.begin; row < top + some.end;
                                     ++row) {
                                  const std::size_t first = row * rows.dims + left;
                                  std::array<T, strip> values;
                                  rows.copy_values({first, first + sums.size()}, values.data());
                                  for (std::size_t j = 0; j < sums.size(); ++j)
                                    sums[j].add(term(values[j], left + j));
                                }
                              });
                     const std::lock_guard lock(mutex);
                     for (std::size_t j = 0; j < sums.size(); ++j) totals[left + j] += sums[j];
                   }));
  ranks.add_up(std::span(totals));
  return totals;
}

}  // namespace

template <Real T>
Moments moments(const Runtime& runtime, StoredRows<T> rows, const Collective& ranks) {
  const StandardFloatMode mode;
  Moments result;
  const ExactSum count(static_cast<double>(ranks.place(rows.count).all));
  for (const ExactSum& sum :
       sum_columns(runtime, rows, ranks, [](double x, std::size_t) { return x; })) {
    result.means.push_back(sum.over<double>(count));
  }
  result.squares = sum_columns(runtime, rows, ranks, [&](double x, std::size_t column) {
    const double difference = x - result.means[column];
    return std::min(difference * difference, std::numeric_limits<double>::max());
  });
  return result;
}

template Moments moments(const Runtime&, StoredRows<float>, const Collective&);
template Moments moments(const Runtime&, StoredRows<double>, const Collective&);

}  // namespace coexec
