// Every bound that a wide row keeps must hold for the defined distance, as the centroids move.
#include "kernels/kmeans/elkan.hpp"

#include "apps/common/points.hpp"
#include "kernels/distance/distance.hpp"
#include "tests/support/hard_data.hpp"
#include "tests/support/targets.hpp"

namespace coexec::test {
namespace {

template <Real T>
class ElkanTrial {
 public:
  ElkanTrial(const ByteScorer& scorer, std::vector<T> values, std::size_t dims, std::size_t k,
             std::size_t groups, bool prefixed)
      : values_(std::move(values)),
        rows_(rows_of(values_, dims)),
        centroids_(values_.begin(), values_.begin() + k * dims),
        quantiser_(ByteQuantiser<T>::fit(bulk_of(rows_), scorer).value()),
        packed_(quantiser_, k, dims, groups),
        whole_(quantiser_, rows_),
        labels_(rows_.count),
        upper_(rows_.count),
        lower_(rows_.count * packed_.grouping.groups) {
    if (!prefixed) return;
    // The first columns are axes too.
    std::vector<float> axes(quantiser_.format().width * 32);
    for (std::size_t j = 0; j < 32; ++j) axes[j * 32 + j] = 1;
    projection_ = quantiser_.project(rows_of(axes, 32));
    prefix_ = {*projection_, rows_};
    packed_.prefix.emplace(projection_->format(), k);
  }

  /// Moves every `stride`th centroid this part of the way to some row.
  void nudge(double part, std::size_t stride) {
    const T* targets = &values_[values_.size() - centroids_.size()];
    for (std::size_t at = 0; at < centroids_.size(); ++at) {
      if (at / rows_.dims % stride == 0)
        centroids_[at] += static_cast<T>(part) * (targets[at] - centroids_[at]);
    }
  }

  Effort search_and_check(BoundUse use) {
    const Rows<T> centroids = rows_of(centroids_, rows_.dims);
    packed_.place(centroids, {0, centroids.count});
    packed_.seal();
    if (projection_)
      packed_.place_prefix(*projection_, {0, centroids.count}, use == BoundUse::make);
    const Effort effort =
        assign_wide<T>(packed_, centroids,
                       {rows_, whole_.rows(), prefix_.rows(), labels_.data(),
                        use == BoundUse::update, use, upper_.data(), lower_.data()});
    std::vector<Label> expected(rows_.count);
    distance_kernels<T>().nearest(rows_, centroids, expected.data(), nullptr);
    EXPECT_EQ(labels_, expected);
    EXPECT_EQ(broken_bounds(centroids), 0);
    return effort;
  }

 private:
  std::size_t broken_bounds(Rows<T> centroids) const {
    std::vector<T> distances(rows_.count * centroids.count);
    distance_kernels<T>().all_pairs(rows_, centroids, distances.data());
    std::size_t broken = 0;
    for (std::size_t row = 0; row < rows_.count; ++row) {
      for (std::size_t c = 0; c < centroids.count; ++c) {
        const double steps = std::sqrt(double{quantiser_.score(distances[c * rows_.count + row])}) *
                             packed_.scale.unit;
        // A lower bound is on the true distance, and the upper one allows for that.
        const double most = steps * (1 + packed_.scale.relative) + packed_.scale.slack - 1;
        const bool holds =
            static_cast<Label>(c) == labels_[row]
                ? steps <= upper_[row] || upper_[row] == unbounded
                : most >= lower_[row * packed_.grouping.groups + packed_.group_of[c]];
        broken += holds ? 0 : 1;
      }
    }
    return broken;
  }

  std::vector<T> values_;
  Rows<T> rows_;
  std::vector<T> centroids_;
  ByteQuantiser<T> quantiser_;
  std::optional<ByteQuantiser<T>> projection_;
  ByteCentroids<T> packed_;
  ByteBuffer whole_;
  ByteBuffer prefix_;
  std::vector<Label> labels_;
  std::vector<Bound> upper_;
  std::vector<Bound> lower_;
};

template <Real T>
void attack_elkan(const ByteScorer& scorer, Hazard hazard, std::size_t dims, std::size_t k,
                  unsigned seed) {
  SCOPED_TRACE(testing::Message() << "hazard " << static_cast<int>(hazard) << ", " << dims << " x "
                                  << k);
  ElkanTrial<T> trial(scorer, hard_data<T>(hazard, k + 150, dims, seed), dims, k,
                      seed % 3 == 0 ? 32 : 96, seed % 4 < 2);
  trial.search_and_check(BoundUse::make);
  for (const auto& [part, stride] :
       {std::pair{1e-7, 1}, {0.02, 1}, {0.3, 7}, {0.001, 1}, {1.0, 29}, {0.0, 1}}) {
    trial.nudge(part, stride);
    trial.search_and_check(BoundUse::update);
  }
}

TEST(Elkan, BoundsHoldAndLabelsAreTheDefinitions) {
  on_every_byte_scorer([](const ByteScorer& scorer) {
    unsigned seed = 0;
    for (int hazard = 0; hazard < hazard_count; ++hazard, ++seed) {
      for (const auto& [dims, k] : {std::pair{1, 2}, {3, 210}, {12, 97}, {100, 53}}) {
        attack_elkan<float>(scorer, static_cast<Hazard>(hazard), dims, k, ++seed);
        attack_elkan<double>(scorer, static_cast<Hazard>(hazard), dims, k, ++seed);
      }
    }
  });
}

TEST(Elkan, EachStepLeavesLittleToTheNext) {
  on_every_byte_scorer([](const ByteScorer& scorer) {
    ElkanTrial<float> trial(scorer, fading_data<float>(600, 200, 100, 1), 200, 200, 224, true);
    const Effort first = trial.search_and_check(BoundUse::make);
    EXPECT_EQ(first.prefixed, first.pairs);
    EXPECT_LT(first.after_prefix, first.pairs / 20);
    EXPECT_LT(first.doubt, first.pairs / 10);
    trial.nudge(0.01, 1);
    const Effort next = trial.search_and_check(BoundUse::update);
    EXPECT_GT(next.skipped, next.pairs * 19 / 20);
  });
}

}  // namespace
}  // namespace coexec::test
