#include "apps/kmeans/checks.hpp"

namespace coexec::kmeans {

void validate(const Options& options, std::size_t k, std::size_t rows) {
  // Labels are 32-bit, and k-means|| numbers five candidates for each cluster.
  constexpr std::size_t most_clusters = std::size_t{1} << 24;
  if (k == 0) throw Error("k must be at least 1");
  if (k > rows) {
    throw Error("k is " + std::to_string(k) + ", but there " + (rows == 1 ? "is" : "are") +
                " only " + std::to_string(rows) + (rows == 1 ? " row" : " rows") + " to fit");
  }
  if (k > most_clusters) throw Error("k can be at most " + std::to_string(most_clusters));
  if (options.starts == 0) throw Error("there must be at least one start");
  if (!(options.tolerance >= 0 && std::isfinite(options.tolerance))) {
    throw Error("the tolerance must be a finite number that is not negative");
  }
}

void check_methods(const Options& options, bool start_given) {
  if (options.hierarchical && start_given)
    throw Error("a hierarchical fit makes its own centroids, so it cannot start from given ones");
  if (options.batch == 0) return;
  for (const auto& [used, name] : {std::pair(options.refine, "refine"),
                                   {options.hierarchical, "hierarchical"},
                                   {options.max_size > 0, "max_size"},
                                   {options.sample > 0, "sample"}}) {
    if (used) throw Error(std::string("batch cannot be combined with ") + name);
  }
}

void check_max_size(std::size_t max_size, std::size_t k, std::size_t rows) {
  const std::size_t least = (rows + k - 1) / k;
  if (max_size == 0 || max_size >= least) return;
  throw Error("a maximum size of " + std::to_string(max_size) + " leaves no room for " +
              std::to_string(rows) + " rows with k = " + std::to_string(k) +
              ". The least possible is " + std::to_string(least) + ".");
}

template <Real T>
void check_centroids(const Dataset<T>& data, Rows<T> centroids, std::size_t k) {
  if (centroids.count != k || centroids.dims != data.rows().dims) {
    throw Error("the centroids are " + std::to_string(centroids.count) + " x " +
                std::to_string(centroids.dims) + ", but should be " + std::to_string(k) + " x " +
                std::to_string(data.rows().dims));
  }
  data.admit(centroids);
}

template <Real T>
void check_resumed(const Dataset<T>& data, const Snapshot& snapshot) {
  std::vector<T> centroids(snapshot.current.centroids.begin(), snapshot.current.centroids.end());
  if (const auto& best = snapshot.best)
    centroids.insert(centroids.end(), best->centroids.begin(), best->centroids.end());
  centroids.insert(centroids.end(), snapshot.hierarchy.coarse.begin(),
                   snapshot.hierarchy.coarse.end());
  Extent<T> joint = data.extent();
  try {
    joint.include(extent_of(data.runtime(), rows_of(centroids, data.rows().dims)));
    check_scale(joint, true);
  } catch (const BadData&) {
    throw Error(
        "the checkpoint is damaged: its centroids are too far from the rows. Run without --resume "
        "to start again.");
  }
}

// No product of float32 values comes near the limit.
template <Real T>
void check_headroom(const Dataset<T>& data, Rows<T> centroids) {
  if constexpr (std::same_as<T, float>) return;
  Extent<T> joint = data.extent();
  if (centroids.count > 0) joint.include(centroids);
  double diagonal = 0;
  for (std::size_t column = 0; column < data.rows().dims; ++column)
    diagonal += std::pow(joint.greatest[column] - joint.least[column], 2);
  double heaviest = 1;
  if (!data.weights().empty())
    heaviest = extent_of(data.runtime(), Rows<T>{data.weights().data(), data.weights().size(), 1})
                   .greatest[0];
  heaviest = std::ranges::max(data.ranks().each(data.rows().count > 0 ? heaviest : 0));
  if (heaviest * std::max(1.0, diagonal) > 0x1p950)
    throw Error(
        "the weights or the squared distances are too large for this method. Rescale them.");
}

template void check_centroids(const Dataset<float>&, Rows<float>, std::size_t);
template void check_resumed(const Dataset<float>&, const Snapshot&);
template void check_headroom(const Dataset<float>&, Rows<float>);
template void check_centroids(const Dataset<double>&, Rows<double>, std::size_t);
template void check_resumed(const Dataset<double>&, const Snapshot&);
template void check_headroom(const Dataset<double>&, Rows<double>);

}  // namespace coexec::kmeans
