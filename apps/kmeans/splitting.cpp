#include "apps/kmeans/splitting.hpp"

#include <queue>

#include "kernels/common/float_mode.hpp"

namespace coexec::kmeans {
namespace {

/// Sainte-Laguë's highest averages, from one each. A cluster with a child for each row waits until
/// all have.
std::vector<std::size_t> apportion(const ClusterTotals& errors, std::size_t k) {
  std::vector<std::size_t> shares(errors.sums.size(), 1);
  std::priority_queue<std::tuple<bool, double, Label>> claims;
  const auto claim = [&](Label cluster) {
    claims.emplace(shares[cluster] < errors.rows[cluster],
                   errors.sums[cluster] / (static_cast<double>(shares[cluster]) + 0.5), -cluster);
  };
  for (Label cluster = 0; cluster < std::ssize(shares); ++cluster) claim(cluster);
  for (std::size_t given = shares.size(); given < k; ++given) {
    const Label cluster = -std::get<Label>(claims.top());
    claims.pop();
    ++shares[cluster];
    claim(cluster);
  }
  return shares;
}

struct Ticket {
  /// The stronger first.
  friend bool operator<(const Ticket& a, const Ticket& b) {
    return std::tie(a.cluster, b.priority, a.row) < std::tie(b.cluster, a.priority, b.row);
  }

  std::int64_t cluster = 0;
  double priority = 0;
  std::size_t row = 0;
};

/// Priority sampling (Duffield, Lund and Thorup, 2007) takes different rows, about in proportion to
/// their errors, in one pass and in any order. In order, these include each cluster's `shares`
/// strongest, if that is more than one.
template <Real T>
std::vector<Ticket> strongest_rows(const Dataset<T>& data, Measured<T> measured,
                                   std::span<const std::size_t> shares, Random random) {
  std::vector<std::vector<std::vector<Ticket>>> heaps(data.runtime().workers());
  data.runtime().for_each(
      data.rows().count, chunk_by_cluster(shares.size()), in_standard_mode([&](const Chunk& chunk) {
        heaps[chunk.worker].resize(shares.size());
        for (std::size_t row = chunk.begin; row < chunk.end; ++row) {
          const Label cluster = measured.labels[row];
          if (shares[cluster] == 1 || data.weight(row) == 0) continue;
          const std::size_t number = data.place().own.begin + row;
          const double error = static_cast<double>(data.weight(row)) * measured.distances[row];
          const Ticket ticket{cluster, error / static_cast<double>((random(number) >> 11) + 1),
                              number};
          std::vector<Ticket>& heap = heaps[chunk.worker][cluster];
          if (heap.size() == shares[cluster]) {
            if (heap.front() < ticket) continue;
            std::pop_heap(heap.begin(), heap.end());
            heap.pop_back();
          }
          heap.push_back(ticket);
          std::push_heap(heap.begin(), heap.end());
        }
      }));
  std::vector<Ticket> tickets;
  for (const auto& own : heaps) {
    for (const std::vector<Ticket>& heap : own)
      tickets.insert(tickets.end(), heap.begin(), heap.end());
  }
  tickets = data.ranks().template join<Ticket>(tickets);
  std::sort(tickets.begin(), tickets.end());
  return tickets;
}

}  // namespace

// A row itself would be a poor child in many columns: it is so much farther from the other rows
// than their mean is that it would keep none of them.
template <Real T>
Children<T> split(const Dataset<T>& data, Rows<T> parents, Measured<T> measured, std::size_t k,
                  Random random) {
  const std::vector<std::size_t> shares =
      apportion(total_by_cluster<T>(data, parents.count, measured.labels, measured.distances), k);
  const std::vector<Ticket> tickets = strongest_rows<T>(data, measured, shares, random);

  Children<T> children;
  std::vector<std::size_t> rows;
  std::vector<std::size_t> moved;
  for (Label parent = 0; std::cmp_less(parent, parents.count); ++parent) {
    const auto own = std::ranges::equal_range(tickets, parent, {}, &Ticket::cluster);
    for (std::size_t i = 0; i < std::min(shares[parent], own.size()); ++i) {
      rows.push_back(own[static_cast<std::ptrdiff_t>(i)].row);
      moved.push_back(children.parents.size() + i);
    }
    children.parents.insert(children.parents.end(), shares[parent], parent);
  }
  children.centroids = gather(parents, children.parents);
  const std::vector<T> values = data.fetch(rows);
  data.runtime().for_each(
      rows.size(), light_chunk(4 * parents.dims), in_standard_mode([&](Range some) {
        for (std::size_t i = some.begin; i < some.end; ++i) {
          const std::span child(&children.centroids[moved[i] * parents.dims], parents.dims);
          step_towards<T>(child, rows_of(values, parents.dims)[i], 0.5, data.metric(), child);
        }
      }));
  return children;
}

template Children<float> split(const Dataset<float>&, Rows<float>, Measured<float>, std::size_t,
                               Random);
template Children<double> split(const Dataset<double>&, Rows<double>, Measured<double>, std::size_t,
                                Random);

}  // namespace coexec::kmeans
