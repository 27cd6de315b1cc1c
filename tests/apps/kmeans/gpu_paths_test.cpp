// The kernels that a GPU runs give the reference's bytes, and are trusted only when they should be.
#include <gmock/gmock.h>

#include "kernels/device/frame.hpp"
#include "kernels/device/pathfinder.hpp"
#include "kernels/device/travel.hpp"
#include "kernels/distance/distance.hpp"
#include "tests/apps/kmeans/case.hpp"
#include "tests/support/chooser.hpp"
#include "tests/support/opencl_shim.hpp"

namespace coexec::test {
namespace {

using kmeans::Init;
using testing::ElementsAre;
using testing::HasSubstr;

template <Real T>
std::vector<std::string> warnings_of(const Case<T>& job,
                                     const Options& schedule = every_policy()[0]) {
  Log log;
  const std::size_t on_devices = job.expect_on(log.listen(schedule));
  EXPECT_TRUE(on_devices > 0 || schedule.split.policy != Split::Policy::fixed);
  return log.warnings;
}

class Path : public testing::TestWithParam<Kernel> {
 protected:
  template <Real T>
  void expect_sound(Hazard hazard, std::size_t rows, std::size_t dims, std::size_t k,
                    const Options& schedule) {
    SCOPED_TRACE(testing::Message() << "hazard " << static_cast<int>(hazard));
    const Case<T> job(hazard, rows, dims,
                      {.k = k,
                       .init = Init::first,
                       .seed = 1,
                       .max_iterations = 12,
                       .tolerance = 0,
                       .kernel = GetParam()},
                      dims == 19);
    EXPECT_THAT(warnings_of(job, schedule), ElementsAre());
  }

  PretendGpu gpu_;
};

std::string name_of(const testing::TestParamInfo<Kernel>& test) {
  return std::array{"Tiled", "", "Tensor", "Clblast"}.at(static_cast<std::size_t>(test.param));
}

INSTANTIATE_TEST_SUITE_P(Gpu, Path,
                         testing::Values(Kernel::automatic, Kernel::tensor, Kernel::clblast),
                         name_of);

TEST_P(Path, OnHardDataUnderEverySplit) {
  const std::vector<Options> schedules = every_policy();
  for (int hazard = 0; hazard < hazard_count; ++hazard) {
    Options schedule = schedules[hazard % schedules.size()];
    schedule.chunk = 96;
    expect_sound<float>(static_cast<Hazard>(hazard), 900, 5, 45, schedule);
  }
}

TEST_P(Path, AGroupTakesManyTiles) {
  Options schedule = on_device(Split::fixed(100));
  schedule.chunk = 6000;
  expect_sound<float>(Hazard::blobs, 6000, 5, 45, schedule);
}

TEST_P(Path, WideWeightedFloat64) {
  expect_sound<double>(Hazard::far_offset, 400, 19, 70, every_policy()[1]);
}

TEST(Gpu, AFarStartIsStillExact) {
  Case<float> job(Hazard::blobs, 900, 5, {.k = 45, .max_iterations = 3, .kernel = Kernel::tensor},
                  false);
  std::vector<float> start(job.values.begin(), job.values.begin() + 45 * 5);
  start[7] = 1e9;
  job.problem.start = {start.data(), 45, 5};
  job.answer = reference(job.problem, job.options);
  const PretendGpu gpu;
  EXPECT_THAT(warnings_of(job), ElementsAre());
}

TEST(Gpu, TensorCoresThatAreWrongOrDoNotBuildAreNotUsed) {
  if (has_tensor_cores(devices().at(std::stoul(device())))) GTEST_SKIP() << "it spoils the twin";
  const PretendGpu gpu;
  const Case<float> job(Hazard::blobs, 900, 5,
                        {.k = 45, .init = Init::first, .kernel = Kernel::tensor}, false);
  for (const auto& [spoiled, why] :
       {std::pair{"(float)(0xfff80000 & ", "wrong labels"}, {"nonsense(", "does not build"}}) {
    const Sabotage sabotage("convert_float_rtz(", spoiled);
    EXPECT_THAT(warnings_of(job), ElementsAre(testing::AllOf(HasSubstr("does without tensor cores"),
                                                             HasSubstr(why))));
  }
}

TEST(Gpu, ClblastIsRacedOnlyOnceItCouldRepayItsBuild) {
  const PretendGpu gpu;
  if (has_tensor_cores(devices().at(std::stoul(device()))))
    GTEST_SKIP() << "tensor cores come first";
  constexpr std::uint32_t k = 64;
  const std::vector<float> values = hard_data<float>(Hazard::blobs, 2048, 64, 1);
  const Rows<float> rows{values.data(), 2048, 64};
  Extent<float> extent(rows.dims);
  extent.include(rows);
  const std::vector<float> frame = make_frame(rows, extent);
  std::vector<Label> expected(rows.count);
  distance_kernels<float>().nearest(rows, rows.slice({0, k}), expected.data(), nullptr);

  for (const double due : {1000.0, 0.0}) {
    Options options = every_policy()[0];
    options.chunk = rows.count;
    const Runtime runtime(options);
    std::vector<Label> labels(rows.count);
    std::vector<float> distances(rows.count);
    std::shared_ptr<Pathfinder> finder;
    const auto tune = [&](const DeviceInfo& info) {
      finder =
          std::make_shared<Pathfinder>(ProgramShape{.dims = rows.dims, .centroids = k}, info, due);
      return Tuning{.enqueue = [&](const Launch& launch) {
        finder->run(launch,
                    {"measure", launch.buffers[0], launch.buffers[1], launch.buffers[2], k,
                     launch.arguments()},
                    {0, launch.items.size()});
      }};
    };
    Loop loop = runtime.loop(
        rows.count, [](Range) { FAIL(); },
        Runtime::kernel(distance_source(), "", runtime.input(values, rows.dims),
                        runtime.broadcast(rows.slice({0, k}).values()), runtime.broadcast(frame), k,
                        0, 1, runtime.cache<Label>(rows.count), runtime.output(labels),
                        runtime.output(distances))
            .tuned(tune));
    for (int pass = 0; pass < 4; ++pass) {
      std::ranges::fill(labels, no_label);
      loop.run();
      EXPECT_EQ(labels, expected);
    }
    EXPECT_EQ(finder->races(), due > 0 ? 0 : 2);
  }
}

TEST(Gpu, TravelAddsACentroidsOwnStepToTheLongestOther) {
  const Runtime runtime(on_cpu());
  Travel<double> travel(3);
  std::vector<double> centroids{0, 0, 0};
  travel.follow(runtime, {centroids.data(), 3, 1}, true);
  centroids = {5, -2, 0};
  travel.follow(runtime, {centroids.data(), 3, 1}, false);
  for (std::size_t c = 0; const double exact : {7, 7, 5}) {
    EXPECT_THAT(travel.totals()[c++],
                testing::AllOf(testing::Gt(exact), testing::Lt(exact + 1e-12)));
  }
}

// A separate test runs these under Oclgrind, which checks for races and bad accesses.
TEST(Kernels, InEveryShape) {
  const auto run = []<Real T>(T /*type*/, std::size_t dims, std::size_t k, Hazard hazard,
                              Kernel kernel = Kernel::automatic) {
    const Case<T> job(hazard, 150, dims, {.k = k, .seed = 1, .max_iterations = 2, .kernel = kernel},
                      dims == 5);
    EXPECT_THAT(warnings_of(job), ElementsAre());
  };
  run(1.0F, 5, 3, Hazard::blobs);
  const PretendGpu gpu;
  run(1.0, 5, 3, Hazard::blobs);
  const ModestGpu modest;
  run(1.0F, 3, 3, Hazard::tiny);
  run(1.0F, 2, 20, Hazard::tight_and_far, Kernel::tensor);
  run(1.0F, 70, 18, Hazard::wide_range);
}

}  // namespace
}  // namespace coexec::test
