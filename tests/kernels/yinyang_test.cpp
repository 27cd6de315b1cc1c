// Attacks the filter's error bound: every bound that it stores must hold for the defined distance.
#include <algorithm>

#include "apps/kmeans/grouping.hpp"
#include "kernels/distance/distance.hpp"
#include "kernels/kmeans/recheck.hpp"
#include "tests/support/environment.hpp"
#include "tests/support/hard_data.hpp"
#include "tests/support/targets.hpp"

namespace coexec::test {
namespace {

template <Real T>
class Trial {
 public:
  Trial(std::vector<T> values, std::size_t dims, std::size_t k)
      : values_(std::move(values)),
        rows_{values_.data(), values_.size() / dims, dims},
        centroids_(values_.begin(), values_.begin() + k * dims),
        quantiser_(Quantiser<T>::fit(bulk_of(rows_)).value()),
        panel_(k, dims),
        words_(rows_.count * quantiser_.words()),
        bounds_((rows_.count + block_rows) * (panel_.groups + 1)),
        labels_(rows_.count) {
    quantiser_.pack(rows_, words_.data(), out_of_range_);
    panel_.slack = quantiser_.slack();
  }

  /// Moves every `stride`th centroid this part of the way to some row.
  void nudge(T part, std::size_t stride) {
    for (std::size_t at = 0; at < centroids_.size(); ++at) {
      if (at / rows_.dims % stride != 0) continue;
      centroids_[at] += part * (values_[values_.size() - centroids_.size() + at] - centroids_[at]);
    }
  }

  /// Returns the part of the pairs of a row and a group that were computed.
  double search_and_check(bool warm) {
    const Rows<T> centroids{centroids_.data(), panel_.k, rows_.dims};
    for (Label label = 0; label < static_cast<Label>(panel_.k); ++label) {
      panel_.place(quantiser_, label, centroids[label]);
    }
    if (!warm) {
      panel_.regroup(kmeans::order_in_groups(
          Runtime(on_cpu()), rows_of(panel_.positions, rows_.dims), panel_.groups,
          [&](std::size_t group) { return std::min(panel_.k, group * panel_.group_size); }));
    }
    for (Label label = 0; label < static_cast<Label>(panel_.k); ++label) panel_.round(label);
    panel_.seal();

    const Batch batch{words_.data(), rows_.count, bounds_.data(), labels_.data(), panel_.groups};
    doubtful.clear();
    const std::size_t pairs = yinyang_kernels().assign(panel_, batch, warm, doubtful);
    EXPECT_EQ(broken_bounds(batch, centroids), 0);
    recheck(panel_, batch, StoredRows(rows_), centroids, doubtful, out_of_range_);
    std::vector<Label> expected(rows_.count);
    distance_kernels<T>().nearest(rows_, centroids, expected.data(), nullptr);
    EXPECT_EQ(labels_, expected);
    return static_cast<double>(pairs) / static_cast<double>(rows_.count * panel_.groups);
  }

  std::vector<std::uint32_t> doubtful;

 private:
  std::size_t broken_bounds(const Batch& batch, Rows<T> centroids) const {
    std::vector<T> distances(rows_.count * centroids.count);
    distance_kernels<T>().all_pairs(rows_, centroids, distances.data());
    std::size_t broken = 0;
    for (std::size_t row = 0; row < rows_.count; ++row) {
      if (std::ranges::binary_search(out_of_range_, row)) continue;
      for (std::size_t c = 0; c < centroids.count; ++c) {
        const long double distance =
            std::sqrt(static_cast<long double>(distances[c * rows_.count + row])) *
            quantiser_.scale();
        const bool holds = static_cast<Label>(c) == labels_[row]
                               ? distance <= batch.upper(row) || batch.upper(row) == unbounded
                               : distance >= batch.lower(row, panel_.group_of[c]);
        broken += holds ? 0 : 1;
      }
    }
    return broken;
  }

  std::vector<T> values_;
  Rows<T> rows_;
  std::vector<T> centroids_;
  Quantiser<T> quantiser_;
  Panel panel_;
  std::vector<QuantisedWord> words_;
  std::vector<Bound> bounds_;
  std::vector<Label> labels_;
  std::vector<std::uint32_t> out_of_range_;
};

template <Real T>
void attack(Hazard hazard, std::size_t dims, std::size_t k, unsigned seed) {
  SCOPED_TRACE(testing::Message() << "hazard " << static_cast<int>(hazard) << ", " << dims << " x "
                                  << k);
  Trial<T> trial(hard_data<T>(hazard, k + 333, dims, seed), dims, k);
  trial.search_and_check(false);
  for (const auto& [part, stride] :
       {std::pair{1e-7, 1}, {0.02, 1}, {0.3, 7}, {0.001, 1}, {1.0, 29}, {0.0, 1}}) {
    trial.nudge(static_cast<T>(part), stride);
    trial.search_and_check(true);
  }
}

TEST(Filter, BoundsHoldAndLabelsAreTheDefinitions) {
  on_every_target([] {
    unsigned seed = 0;
    for (int hazard = 0; hazard < hazard_count; ++hazard) {
      for (const auto& [dims, k] :
           {std::pair{1, 2}, {2, 830}, {3, 17}, {8, 100}, {17, 11}, {70, 53}}) {
        attack<float>(static_cast<Hazard>(hazard), dims, k, ++seed);
        attack<double>(static_cast<Hazard>(hazard), dims, k, ++seed);
      }
    }
  });
}

// In one dimension rounding errors line up with the distance, so the slack has nothing to spare.
TEST(Filter, TheSlackCoversTheWorstRounding) {
  for (unsigned seed = 0; seed < 200; ++seed) attack<float>(Hazard::blobs, 1, 5, seed);
}

TEST(Filter, DecidesMostRowsAndSkipsMostWork) {
  for (const Hazard hazard : {Hazard::blobs, Hazard::far_offset, Hazard::outliers}) {
    Trial<double> trial(hard_data<double>(hazard, 3000, 10, 1), 10, 64);
    EXPECT_EQ(trial.search_and_check(false), 1);
    EXPECT_LT(trial.doubtful.size(), 150);
    trial.nudge(hazard == Hazard::outliers ? 1e-10 : 1e-3, 1);
    EXPECT_LT(trial.search_and_check(true), 0.2);
  }
}

}  // namespace
}  // namespace coexec::test
