#include "apps/kmeans/measured.hpp"

#include "kernels/common/float_mode.hpp"

namespace coexec::kmeans {

template <Real T>
Labelling summarise(const Dataset<T>& data, std::size_t k, SharedArray<Label> labels,
                    std::span<const T> distances) {
  struct alignas(64) Part {
    ExactSum inertia;
    std::vector<std::size_t> sizes;
  };
  std::vector<Part> parts(data.runtime().workers());
  data.runtime().for_each(data.rows().count, light_chunk(8),
                          in_standard_mode([&](const Chunk& chunk) {
                            Part& part = parts[chunk.worker];
                            part.sizes.resize(k);
                            for (std::size_t row = chunk.begin; row < chunk.end; ++row) {
                              part.inertia.add_product(data.weight(row), distances[row]);
                              ++part.sizes[labels[row]];
                            }
                          }));

  Labelling result{std::move(labels), std::vector<std::size_t>(k)};
  ExactSum inertia;
  for (const Part& part : parts) {
    inertia += part.inertia;
    for (std::size_t label = 0; label < part.sizes.size(); ++label) {
      result.sizes[label] += part.sizes[label];
    }
  }
  data.ranks().add_up(result.sizes);
  data.ranks().add_up({&inertia, 1});
  result.inertia = inertia.rounded();
  if (std::isinf(result.inertia)) throw Error("the inertia overflows float64. Rescale the data.");
  return result;
}

template <Real T>
ClusterTotals total_by_cluster(const Dataset<T>& data, std::size_t k, std::span<const Label> labels,
                               std::span<const T> values) {
  struct Part {
    std::vector<ExactSum> sums;
    std::vector<std::size_t> rows;
  };
  const auto open = [k](Part& part) -> Part& {
    part.sums.resize(k);
    part.rows.resize(k);
    return part;
  };
  std::vector<Part> parts(data.runtime().workers());
  data.runtime().for_each(
      data.rows().count, chunk_by_cluster(k), in_standard_mode([&](const Chunk& chunk) {
        Part& part = open(parts[chunk.worker]);
        for (std::size_t row = chunk.begin; row < chunk.end; ++row) {
          part.sums[labels[row]].add_product(data.weight(row), values.empty() ? 1 : values[row]);
          part.rows[labels[row]] += data.weight(row) > 0 ? 1 : 0;
        }
      }));

  Part& all = open(parts[0]);
  for (const Part& part : std::span(parts).subspan(1)) {
    for (std::size_t cluster = 0; cluster < part.sums.size(); ++cluster) {
      all.sums[cluster] += part.sums[cluster];
      all.rows[cluster] += part.rows[cluster];
    }
  }
  data.ranks().add_up(std::span(all.sums));
  data.ranks().add_up(all.rows);
  ClusterTotals totals{std::vector<double>(k), std::move(all.rows)};
  std::ranges::transform(all.sums, totals.sums.begin(), &ExactSum::rounded);
  return totals;
}

template Labelling summarise(const Dataset<float>&, std::size_t, SharedArray<Label>,
                             std::span<const float>);
template Labelling summarise(const Dataset<double>&, std::size_t, SharedArray<Label>,
                             std::span<const double>);
template ClusterTotals total_by_cluster(const Dataset<float>&, std::size_t, std::span<const Label>,
                                        std::span<const float>);
template ClusterTotals total_by_cluster(const Dataset<double>&, std::size_t, std::span<const Label>,
                                        std::span<const double>);

}  // namespace coexec::kmeans
