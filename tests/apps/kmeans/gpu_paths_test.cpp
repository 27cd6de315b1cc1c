// The kernels that a GPU runs give the reference's bytes, and are trusted only when they should be.
#include <gmock/gmock.h>

#include "kernels/distance/distance.hpp"
#include "kernels/kmeans/device.hpp"
#include "kernels/kmeans/hamerly.hpp"
#include "kernels/scorers/gpu/frame.hpp"
#include "tests/apps/kmeans/case.hpp"
#include "tests/support/chooser.hpp"
#include "tests/support/opencl_shim.hpp"

namespace coexec::test {
namespace {

using kmeans::Init;
using testing::ElementsAre;
using testing::HasSubstr;

/// A device gives the right bytes, through the scorer that a GPU takes for the job's kernel.
template <Real T>
void expect_path(const Case<T>& job, const Options& schedule = every_policy()[0],
                 const char* instead = nullptr) {
  constexpr std::array scorers{"the tiled kernel", "the tiled kernel", "tensor cores", "CLBlast"};
  const Witness witness = job.expect_shared(schedule);
  EXPECT_THAT(witness.warnings, ElementsAre());
  EXPECT_THAT(
      witness.scorers(),
      ElementsAre(instead != nullptr ? instead
                                     : scorers.at(static_cast<std::size_t>(job.options.kernel))));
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
    expect_path(job, schedule);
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

const char* byte_scorer() {
  return has_tensor_cores(devices().at(std::stoul(device()))) ? "8-bit tensor cores"
                                                              : "8-bit dot products";
}

/// Five steps, so the last is alone, and rotated in two parts.
constexpr std::size_t wide = 140;

TEST(Bytes, AGpuScoresWideRowsInThemOnHardDataUnderEverySplit) {
  const PretendGpu gpu;
  const std::vector<Options> schedules = every_policy();
  for (int hazard = 0; hazard < hazard_count; ++hazard) {
    SCOPED_TRACE(testing::Message() << "hazard " << hazard);
    const Case<float> job(static_cast<Hazard>(hazard), 400, wide,
                          {.k = 45, .init = Init::first, .seed = 1, .max_iterations = 5}, false);
    expect_path(job, schedules[hazard % schedules.size()], byte_scorer());
  }
}

TEST(Bytes, OfWeightedFloat64WithAStartThatIsOutOfRange) {
  const PretendGpu gpu;
  Case<double> job(Hazard::blobs, 300, 128, {.k = 20, .max_iterations = 3}, true);
  std::vector<double> start(job.values.begin(), job.values.begin() + 20 * 128);
  start[7] = 1e60;
  job.problem.start = {start.data(), 20, 128};
  job.answer = reference(job.problem, job.options);
  expect_path(job, every_policy()[0], byte_scorer());
}

TEST(Bytes, DecideMostRowsWithoutTheDefinition) {
  const PretendGpu gpu;
  const std::vector<float> values = fading_data<float>(500, wide, 45, 1);
  const kmeans::Problem<float> problem{{values.data(), 500, wide}, {}, {values.data(), 45, wide}};
  const std::vector<Label> right = reference_prediction(problem, Metric::euclidean).labels;
  const Sabotage no_recheck("pairs->distances[ME] =", "pairs->distances[ME] = -1.0f / c +");
  const auto found = kmeans::predict(Runtime(every_policy()[0]), problem, {}).labels;
  const std::size_t wrong = std::inner_product(right.begin(), right.end(), found.begin(), 0U,
                                               std::plus(), std::not_equal_to());
  EXPECT_THAT(wrong, testing::AllOf(testing::Gt(0), testing::Lt(500 / 5)));
}

TEST(Bytes, AreNotUsedIfTheirBoundIsBroken) {
  const PretendGpu gpu;
  const Sabotage sabotage("margin * (1 + BYTE_ERROR)", "margin / 64");
  const Case<float> job(Hazard::blobs, 200, wide, {.k = 45, .init = Init::first, .iterations = 1},
                        false);
  const Witness witness = job.expect_shared(every_policy()[0]);
  EXPECT_THAT(witness.warnings, ElementsAre(HasSubstr("broke its error bound")));
  EXPECT_THAT(witness.scorers(), ElementsAre("the tiled kernel"));
}

TEST(Bytes, StayOnTheDeviceOnlyWithinItsMemory) {
  const PretendGpu gpu;
  const Case<float> job(Hazard::blobs, 3000, wide, {.k = 45, .init = Init::first, .iterations = 2},
                        false);
  for (const auto& [mebibytes, what] :
       {std::pair{8, "keeps a narrow copy of 528000 bytes"}, {3, "no room for a narrow copy"}}) {
    Options options = every_policy()[0];
    options.memory = MemoryKind::copy;
    options.device_memory = mebibytes << 20;
    const Fault meter;
    const Witness witness = job.expect_shared(options);
    EXPECT_THAT(witness.details, testing::Contains(HasSubstr(what)));
    EXPECT_THAT(witness.warnings, ElementsAre());
    EXPECT_LE(meter.peak_bytes(), options.device_memory);
  }
}

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs meanwhile.
TEST(Gpu, TensorCoresFragmentsAreRightInEveryKindOfTile) {
  const PretendGpu gpu;
  for (const auto& [dims, tiles] : {std::pair<std::size_t, const char*>{35, "ptx=2,span=4"},
                                    {wide, "ptx=2,span=4,columns=1,group=64,stages=3,depth=1"},
                                    {wide, "ptx=2,span=8,hold=0,stages=2,depth=2"}}) {
    SCOPED_TRACE(tiles);
    setenv("COEXEC_TILES", tiles, 1);
    const Case<float> job(Hazard::lattice, 150, dims,
                          {.k = 70, .init = Init::first, .iterations = 2, .kernel = Kernel::tensor},
                          false);
    expect_path(job, every_policy()[0], dims == wide ? "8-bit tensor cores" : nullptr);
  }
  unsetenv("COEXEC_TILES");
}
// NOLINTEND(concurrency-mt-unsafe)

TEST(Bytes, ASweepCanOverrideTheTiles) {
  const DeviceInfo gpu{.nvidia_generation = 9};
  const auto options_under = [&](const char* overrides) {
    std::string options;
    const std::string error =
        error_of([&] { options = tiles_for(gpu, wide, 1024, true, overrides).options(); });
    return options + error;
  };
  EXPECT_THAT(options_under("span=16,hold=0"), HasSubstr("-DSTEPS=6 -DSPAN=16 "));
  EXPECT_THAT(options_under("spam=16"), HasSubstr("no setting \"spam\""));
  EXPECT_THAT(options_under("span=12"), HasSubstr("cannot be"));
}

TEST(Gpu, AFarStartIsStillExact) {
  Case<float> job(Hazard::blobs, 900, 5, {.k = 45, .max_iterations = 3, .kernel = Kernel::tensor},
                  false);
  std::vector<float> start(job.values.begin(), job.values.begin() + 45 * 5);
  start[7] = 1e9;
  job.problem.start = {start.data(), 45, 5};
  job.answer = reference(job.problem, job.options);
  const PretendGpu gpu;
  expect_path(job);
}

TEST(Gpu, TensorCoresThatAreWrongOrDoNotBuildAreNotUsed) {
  if (has_tensor_cores(devices().at(std::stoul(device())))) GTEST_SKIP() << "it spoils the twin";
  const PretendGpu gpu;
  const Case<float> job(Hazard::blobs, 900, 5,
                        {.k = 45, .init = Init::first, .kernel = Kernel::tensor}, false);
  for (const auto& [spoiled, why] : {std::pair{"(float)(0xfff80000 & ", "broke its error bound"},
                                     {"nonsense(", "does not build"}}) {
    const Sabotage sabotage("convert_float_rtz(", spoiled);
    const Witness witness = job.expect_shared(every_policy()[0]);
    EXPECT_THAT(witness.warnings, ElementsAre(testing::AllOf(HasSubstr("does without tensor cores"),
                                                             HasSubstr(why))));
    EXPECT_THAT(witness.scorers(), ElementsAre("the tiled kernel"));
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
    const Operands in{.rows = runtime.input(values, rows.dims),
                      .base = runtime.broadcast(rows.slice({0, k}).values()),
                      .frame = runtime.broadcast(frame),
                      .count = k};
    const assign_cl::Measure kernel{.base_may_underflow = 0,
                                    .cold = 1,
                                    .labels = runtime.cache<Label>(rows.count),
                                    .labels_out = runtime.output(labels),
                                    .distances = runtime.output(distances)};
    std::shared_ptr<KernelSelector> selector;
    const auto for_device = [&](const DeviceInfo& info) {
      selector = std::make_shared<KernelSelector>(
          "measure", assign_shape({.dims = rows.dims, .base_rows = k}, false), info, due);
      return [&](const KernelLauncher& launcher) {
        selector->run(launcher, in, measure_calls(launcher, kernel), {0, launcher->items.size()});
      };
    };
    Loop loop = runtime.loop(
        rows.count, [](Range) { FAIL(); },
        launching(assign_cl::source, arrays_of(in, kernel), for_device));
    for (int pass = 0; pass < 4; ++pass) {
      std::ranges::fill(labels, no_label);
      loop.run();
      EXPECT_EQ(labels, expected);
    }
    EXPECT_EQ(selector->races(), due > 0 ? 0 : 2);
  }
}

TEST(Gpu, DriftAddsACentroidsOwnStepToTheLongestOther) {
  CumulativeDrift<double> drift(3);
  std::vector<double> centroids{0, 0, 0};
  drift.reset({centroids.data(), 3, 1});
  centroids = {5, -2, 0};
  drift.measure({centroids.data(), 3, 1}, {0, 3});
  drift.accumulate();
  for (std::size_t c = 0; const double exact : {7, 7, 5}) {
    EXPECT_THAT(drift.totals()[c++],
                testing::AllOf(testing::Gt(exact), testing::Lt(exact + 1e-12)));
  }
}

// A separate test runs these under Oclgrind, which checks for races and bad accesses.
TEST(Kernels, InEveryShape) {
  const auto run = []<Real T>(T /*type*/, std::size_t dims, std::size_t k, Hazard hazard,
                              Kernel kernel = Kernel::automatic, const char* instead = nullptr) {
    const Case<T> job(hazard, 150, dims, {.k = k, .seed = 1, .max_iterations = 2, .kernel = kernel},
                      dims == 5);
    expect_path(job, every_policy()[0], instead);
  };
  // Oclgrind says that it is every type of device, which counts as a CPU.
  const bool cpu = devices().at(std::stoul(device())).type == DeviceInfo::Type::cpu;
  run(1.0F, 5, 3, Hazard::blobs, Kernel::automatic, cpu ? "the lanes kernel" : nullptr);
  const PretendGpu gpu;
  run(1.0, 5, 3, Hazard::blobs);
  const ModestGpu modest;
  run(1.0F, 3, 3, Hazard::tiny);
  run(1.0F, 2, 20, Hazard::tight_and_far, Kernel::tensor);
  run(1.0F, 70, 18, Hazard::wide_range);
}

TEST(Kernels, OfBytes) {
  const PretendGpu gpu;
  const Case<float> job(Hazard::lattice, 40, wide, {.k = 16, .init = Init::first, .iterations = 1},
                        false);
  Options shared = every_policy()[1];
  shared.split = Split::fixed(50);
  shared.chunk = 32;
  expect_path(job, shared, byte_scorer());
}

}  // namespace
}  // namespace coexec::test
