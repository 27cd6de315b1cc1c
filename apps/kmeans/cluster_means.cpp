#include "apps/kmeans/cluster_means.hpp"

#include "apps/kmeans/totals.hpp"

namespace coexec::kmeans {

template <Real T>
std::vector<T> cluster_means(const Dataset<T>& data, std::span<const Label> labels, std::size_t k) {
  const std::size_t dims = data.rows().dims;
  const auto last = static_cast<Label>(k - 1);
  Totals<T> totals(data, k);
  totals.begin(true);
  data.runtime().for_each(labels.size(), data.chunk(k), in_standard_mode([&](const Chunk& rows) {
                            std::vector<Move> moves;
                            for (std::size_t row = rows.begin; row < rows.end; ++row)
                              moves.push_back({row, no_label, std::min(labels[row], last)});
                            totals.record(rows.worker, moves);
                          }));
  totals.finish({});
  totals.allreduce(0, {});
  std::vector<T> means(k * dims);
  totals.update(means);
  for (const Label empty : totals.empty_clusters())
    std::fill_n(&means[empty * dims], dims, std::numeric_limits<T>::quiet_NaN());
  return means;
}

template std::vector<float> cluster_means(const Dataset<float>&, std::span<const Label>,
                                          std::size_t);
template std::vector<double> cluster_means(const Dataset<double>&, std::span<const Label>,
                                           std::size_t);

}  // namespace coexec::kmeans
