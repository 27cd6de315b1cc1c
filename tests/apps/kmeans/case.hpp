#pragma once

#include "tests/apps/kmeans/reference.hpp"
#include "tests/support/chooser.hpp"
#include "tests/support/hard_data.hpp"

namespace coexec::test {

/// A job and its right answer.
template <Real T>
struct Case {
  Case(Hazard hazard, std::size_t rows, std::size_t dims, kmeans::Options chosen, bool weighted)
      : values(hard_data<T>(hazard, rows, dims, chosen.seed)),
        weights(hard_data<T>(chosen.seed % 2 == 0 ? Hazard::lattice : Hazard::blobs,
                             weighted ? rows : 0, 1, 7)),
        problem{{values.data(), rows, dims}, weights},
        options(std::move(chosen)) {
    for (T& weight : weights) weight = std::abs(weight);
    if (weighted) weights[0] = 1;
    answer = reference(problem, options);
  }
  Case(const Case&) = delete;
  Case& operator=(const Case&) = delete;

  std::size_t expect_on(const Options& schedule) const {
    return expect_answer(answer, schedule, problem, options);
  }

  /// With a device taking part in Lloyd's passes.
  Witness expect_shared(const Options& schedule) const {
    Witness witness;
    witness.loop = "assign";
    witness.expect_devices_in(schedule, [&](const Runtime& runtime) {
      expect_answer(answer, runtime, problem, options);
    });
    return witness;
  }

  std::vector<T> values;
  std::vector<T> weights;
  kmeans::Problem<T> problem;
  kmeans::Options options;
  Answer<T> answer;
};

}  // namespace coexec::test
