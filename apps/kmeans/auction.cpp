#include "apps/kmeans/auction.hpp"

#include <queue>

#include "apps/kmeans/shortlists.hpp"
#include "kernels/common/float_mode.hpp"

namespace coexec::kmeans {
namespace {

template <Real T>
class Auction {
 public:
  Auction(const Dataset<T>& data, Rows<T> centroids, std::size_t max_size, Kernel kernel)
      : data_(data),
        max_size_(max_size),
        reserved_(reserve_room(data.runtime(), auction_row_bytes * data.rows().count)),
        lists_(data, centroids, kernel),
        prices_(centroids.count),
        sizes_(centroids.count),
        held_(centroids.count),
        bidders_(data.rows().count),
        places_{data.runtime().template allocate<Label>(data.rows().count),
                data.runtime().template allocate<T>(data.rows().count)} {
    std::iota(bidders_.begin(), bidders_.end(), 0);
  }

  Places<T> run() {
    // Prices climb slowly where there is no room to spare, or many rows want the same places. So
    // the increment doubles as bids mount, and in the end full clusters close.
    constexpr std::size_t open_rounds = 4096;
    constexpr std::size_t most_doublings = 12;
    const double increment = least_increment();
    std::size_t rounds = 0;
    std::size_t bids = 0;
    for (std::size_t left = data_.place().all; left > 0; ++rounds) {
      const std::size_t doublings = std::min(bids / data_.place().all, most_doublings);
      const bool closing = rounds >= open_rounds || doublings == most_doublings;
      const std::size_t bidding = closing ? close_and_call_next() : left;
      bids += bidding;
      left = left - bidding + turn_away_lowest(take_bids(increment * (1 << doublings)));
    }
    data_.runtime().log(Severity::debug, "the auction took " + std::to_string(rounds) +
                                             " rounds, " + std::to_string(bids) + " bids and " +
                                             std::to_string(lists_.renewals()) + " renewed lists");
    return places_;
  }

 private:
  struct Bid {
    /// The stronger first, so that the weakest is the top of a heap.
    friend bool operator<(const Bid& a, const Bid& b) {
      return std::tie(b.amount, a.row) < std::tie(a.amount, b.row);
    }

    double amount = 0;
    std::size_t row = 0;  ///< Among those of all the ranks.
  };

  struct Held {
    std::vector<Bid> bids;
    std::size_t ordered = 0;  ///< So many are a heap. Most clusters never need one.
    std::size_t fresh = 0;    ///< Of the round in progress.
  };

  /// Small beside both a row's cost and what its second choice adds.
  double least_increment() const {
    std::vector<std::array<ExactSum, 2>> parts(data_.runtime().workers());
    data_.runtime().for_each(
        data_.rows().count, light_chunk(16), in_standard_mode([&](const Chunk& rows) {
          for (std::size_t row = rows.begin; row < rows.end; ++row) {
            for (const std::size_t i : {0, 1})
              parts[rows.worker][i].add_product(data_.weight(row), lists_.nearest(row)[i].distance);
          }
        }));
    std::array<ExactSum, 2> sums;
    for (const auto& part : parts) {
      for (const std::size_t i : {0, 1}) sums[i] += part[i];
    }
    data_.ranks().add_up(std::span(sums));
    sums[1] -= sums[0];
    return std::min(sums[0].rounded(), sums[1].rounded()) /
           static_cast<double>(128 * data_.place().all);
  }

  /// Rows that are alike all want the next open cluster, so only a few of the lowest bid at once.
  /// Returns how many, on all the ranks.
  std::size_t close_and_call_next() {
    for (const std::size_t cluster : std::exchange(filled_, {}))
      prices_[cluster] = std::numeric_limits<double>::infinity();
    for (const std::size_t row : std::exchange(bidders_, {})) waiting_.push(row);
    const Place queue = data_.ranks().place(waiting_.size());
    const std::size_t called = std::min(queue.all, std::max<std::size_t>(128, 4 * max_size_));
    for (std::size_t at = queue.own.begin; at < std::min(queue.own.end, called); ++at) {
      bidders_.push_back(waiting_.top());
      waiting_.pop();
    }
    return called;
  }

  /// Returns the clusters that now hold too many.
  std::vector<std::size_t> take_bids(double increment) {
    std::vector<double> amounts(bidders_.size());
    lists_.choose(bidders_, prices_, [&](std::size_t i, const auto& choices) {
      const auto& [first, second] = choices;
      places_.labels[bidders_[i]] = static_cast<Label>(first.centroid.row);
      places_.distances[bidders_[i]] = first.centroid.distance;
      amounts[i] = prices_[first.centroid.row] + (second.cost - first.cost) + increment;
    });
    struct Arrivals {
      std::size_t cluster;
      std::size_t count;
    };
    std::vector<Arrivals> own;
    for (std::size_t i = 0; i < bidders_.size(); ++i) {
      const std::size_t cluster = places_.labels[bidders_[i]];
      held_[cluster].bids.push_back({amounts[i], data_.place().own.begin + bidders_[i]});
      if (held_[cluster].fresh++ == 0) own.push_back({cluster});
    }
    bidders_.clear();
    for (auto& [cluster, count] : own) count = std::exchange(held_[cluster].fresh, 0);
    std::vector<std::size_t> crowded;
    for (const auto [cluster, count] : data_.ranks().template join<Arrivals>(own)) {
      const std::size_t before = std::exchange(sizes_[cluster], sizes_[cluster] + count);
      if (before < max_size_ && sizes_[cluster] >= max_size_) filled_.push_back(cluster);
      if (before <= max_size_ && sizes_[cluster] > max_size_) crowded.push_back(cluster);
    }
    return crowded;
  }

  static void take_weakest(Held& held, std::size_t count, std::vector<Bid>& out) {
    std::vector<Bid>& bids = held.bids;
    while (held.ordered < bids.size()) std::push_heap(bids.data(), bids.data() + ++held.ordered);
    for (; count > 0 && !bids.empty(); --count, --held.ordered) {
      std::pop_heap(bids.begin(), bids.end());
      out.push_back(bids.back());
      bids.pop_back();
    }
  }

  /// Returns how many, on all the ranks. Each shows the bids that could lose or set the price.
  std::size_t turn_away_lowest(const std::vector<std::size_t>& crowded) {
    struct Shown {
      std::size_t cluster;
      Bid bid;
    };
    std::vector<Shown> shown;
    std::vector<Bid> weakest;
    std::size_t losers = 0;
    for (const std::size_t cluster : crowded) {
      losers += sizes_[cluster] - max_size_;
      weakest.clear();
      take_weakest(held_[cluster], sizes_[cluster] - max_size_ + 1, weakest);
      for (const Bid bid : weakest) shown.push_back({cluster, bid});
    }
    if (data_.ranks().size() > 1) {
      shown = data_.ranks().template join<Shown>(shown);
      std::ranges::sort(shown, [](const Shown& a, const Shown& b) { return b.bid < a.bid; });
    }
    std::vector<bool> priced(sizes_.size());
    for (const auto& [cluster, bid] : shown) {
      const bool own = data_.place().holds(bid.row);
      if (sizes_[cluster] > max_size_) {
        --sizes_[cluster];
        if (own) bidders_.push_back(bid.row - data_.place().own.begin);
        continue;
      }
      if (!priced[cluster]) prices_[cluster] = bid.amount;
      priced[cluster] = true;
      if (own) held_[cluster].bids.push_back(bid);
    }
    std::ranges::sort(bidders_);
    return losers;
  }

  const Dataset<T>& data_;
  std::size_t max_size_;
  SharedArray<char> reserved_;
  Shortlists<T> lists_;
  // For each cluster. Only the last is this rank's own.
  std::vector<double> prices_;
  std::vector<std::size_t> sizes_;
  std::vector<Held> held_;
  std::vector<std::size_t> filled_;  ///< The clusters that are full, and not yet closed.
  // This rank's rows that have no place.
  std::vector<std::size_t> bidders_;
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> waiting_;
  Places<T> places_;
};

}  // namespace

template <Real T>
Places<T> auction(const Dataset<T>& data, Rows<T> centroids, std::size_t max_size, Kernel kernel) {
  return Auction<T>(data, centroids, max_size, kernel).run();
}

template Places<float> auction(const Dataset<float>&, Rows<float>, std::size_t, Kernel);
template Places<double> auction(const Dataset<double>&, Rows<double>, std::size_t, Kernel);

}  // namespace coexec::kmeans
