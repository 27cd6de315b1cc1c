// A driver or a library whose arithmetic is wrong is found out before it can change a result.
#include <clblast_c.h>
#include <dlfcn.h>
#include <gmock/gmock.h>

#include <coexec/knn.hpp>
#include <coexec/sort.hpp>

#include "kernels/scorers/gpu/shape.hpp"
#include "runtime/opencl/discovery.hpp"
#include "tests/apps/kmeans/case.hpp"
#include "tests/support/opencl_shim.hpp"

namespace coexec::test {
namespace {

using kmeans::Init;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// A driver whose `function`, given with its parameters, is `wrong` in every program.
struct WrongFunction {
  WrongFunction(const std::string& function, const std::string& wrong)
      : name(function.substr(0, function.find('(') + 1)),
        renamed(name, "wrong_" + name),
        defined("#define ME ", "#define wrong_" + function + ' ' + wrong + "\n#define ME ") {}

  std::string name;
  Sabotage renamed;
  Sabotage defined;
};

template <Real T>
Witness run_on_device(const Case<T>& job, const Options& options = every_policy()[0]) {
  Witness witness;
  expect_answer(job.answer, witness.watch(options), job.problem, job.options);
  return witness;
}

template <Real T>
Case<T> small_job(Hazard hazard = Hazard::near_ties) {
  return {hazard, 300, 5, {.k = 30, .init = Init::plus_plus, .max_iterations = 5}, false};
}

TEST(Trust, ADeviceWithAWrongOperationSitsOut) {
  const Case<float> job = small_job<float>();
  for (const auto& [function, wrong, named] :
       {std::tuple{"fma(a, b, c)", "((a) * (b) + (c))", "fma gave"},
        {"sqrt(x)", "(sqrt(x) * 1.000001f)", "sqrt gave"},
        {"mul_hi(a, b)", "((a) >> 32) * ((b) >> 32)", "64-bit products"}}) {
    const WrongFunction driver(function, wrong);
    const Witness witness = run_on_device(job);
    EXPECT_EQ(witness.on_devices, 0);
    EXPECT_THAT(witness.warnings,
                ElementsAre(AllOf(HasSubstr("float32 arithmetic is wrong"), HasSubstr(named))));
  }
}

TEST(Trust, ADeviceThatCutsLongLoopsShortSitsOutOfEveryJob) {
  const Sabotage llvmpipe("turn < turns;", "turn < min(turns, 65535u);");
  Witness witness;
  std::vector<float> values = hard_data<float>(Hazard::blobs, 5000, 1, 1);
  std::vector<float> sorted(values.size());
  const Runtime runtime = witness.watch(every_policy()[0]);
  sort::values<float>(runtime, values, sorted, {});
  knn::search<float>(runtime, {values.data(), 1000, 5}, {});
  EXPECT_EQ(witness.on_devices, 0);
  EXPECT_THAT(witness.warnings, ElementsAre(HasSubstr("a long loop gave")));
}

TEST(Trust, DenormalsAreTakenByTheirValuesAndNotByTheDriversWord) {
  const Pose liar({.denormals = true, .flushes = true});
  const Witness witness = run_on_device(small_job<float>(Hazard::tiny));
  EXPECT_GT(witness.on_devices, 0);
  EXPECT_THAT(witness.warnings, IsEmpty());
}

// Mesa's float64 root errs by 2.6e-8. Here it is too long for the second nearest centroid.
TEST(Trust, ABoundAllowsForAFloat64RootThatIsOnlyAsGoodAsFloat32s) {
  if (!devices().at(std::stoul(device())).doubles) GTEST_SKIP() << "it has no float64";
  const PretendGpu gpu;
  const WrongFunction mesa("sqrt(x)", "(sqrt(x) * ((x) > 1 ? 1 + 2.6e-8 : 1 - 2.6e-8))");
  // Row 0 is nearer to the first centroid by 2e-9, until that moves away by 3e-9.
  constexpr double step = 1e-9;
  Case<double> job(Hazard::blobs, 3, 1, {.k = 2, .iterations = 3}, false);
  std::ranges::copy(std::array{0.0, -2 - 4 * step, 1 + step}, job.values.begin());
  const std::array start{-1 + step, 1 + step};
  job.problem.start = {start.data(), 2, 1};
  job.answer = reference(job.problem, job.options);
  const Witness witness = run_on_device(job);
  EXPECT_GT(witness.on_devices, 0);
  EXPECT_THAT(witness.warnings, IsEmpty());
}

TEST(Trust, AFiltersFloat32ScoresMayBeFlushedBesideFloat64Rows) {
  if (!devices().at(std::stoul(device())).doubles) GTEST_SKIP() << "it has no float64";
  const PretendGpu gpu;
  const Sabotage flushing("fmin(top->best, marked)",
                          "fmin(top->best, fabs(marked) < FLT_MIN ? 0 : marked)");
  // The second centroid is the rows' centre, so every score against it is zero.
  Case<double> job(Hazard::blobs, 3, 1, {.k = 3, .init = Init::first, .kernel = Kernel::clblast},
                   false);
  std::ranges::copy(std::array{-1.0, 0.0, 1.0}, job.values.begin());
  job.answer = reference(job.problem, job.options);
  EXPECT_THAT(run_on_device(job).scorers(), ElementsAre("CLBlast"));
}

TEST(Trust, VerdictsAreRememberedForEachDriver) {
  const TemporaryFolder cache;
  Options options = every_policy()[0];
  options.program_cache = cache.path();
  const Case<float> job(Hazard::blobs, 150, 5,
                        {.k = 45, .init = Init::first, .iterations = 1, .kernel = Kernel::tensor},
                        false);
  const auto checks_in = [](const Witness& witness) {
    return std::ranges::count_if(witness.details, [](const std::string& line) {
      return line.find(" checks ") != std::string::npos;
    });
  };
  const PretendGpu gpu;
  for (const int checks : {3, 0}) {
    const Witness witness = run_on_device(job, options);
    EXPECT_THAT(witness.scorers(), ElementsAre("tensor cores"));
    EXPECT_EQ(checks_in(witness), checks);
  }

  const WrongFunction next_version("fma(a, b, c)", "((a) * (b) + (c))");
  for (const std::size_t builds : {1, 0}) {
    const Fault meter;
    const Witness witness = run_on_device(job, options);
    EXPECT_THAT(witness.warnings, ElementsAre(HasSubstr("fma gave")));
    EXPECT_EQ(meter.compilations(), builds);
    EXPECT_EQ(checks_in(witness), builds);
  }
}

TEST(Trust, NoCommandOfAJobFailsUnnoticed) {
  const PretendGpu gpu;
  const Case<float> job(Hazard::blobs, 900, 5,
                        {.k = 45, .init = Init::first, .iterations = 4, .kernel = Kernel::tensor},
                        false);
  const Options options = caching(every_policy()[0]);
  fail_throughout(
      options, [&](const Options& each) { job.expect_on(each); }, Fault::Kind::silent);
}

TEST(Trust, WhereFmaMayBeSlowAFilterGoesFirstAndIsRaced) {
  const Pose vega({.type = CL_DEVICE_TYPE_GPU, .slow_fma = true});
  if (has_tensor_cores(devices().at(std::stoul(device())))) GTEST_SKIP() << "those come first";
  Options options = every_policy()[0];
  options.chunk = 2048;
  const Witness witness = run_on_device(
      Case<float>(Hazard::blobs, 2048, 64, {.k = 64, .init = Init::first, .iterations = 1}, false),
      options);
  EXPECT_THAT(witness.details, AllOf(Contains(HasSubstr("runs assign through CLBlast")),
                                     Contains(HasSubstr("timed CLBlast")),
                                     Contains(HasSubstr("timed the tiled kernel"))));
  EXPECT_THAT(witness.warnings, IsEmpty());
}

/// CLBlast with another device's tuning, under which small products take its direct kernel and the
/// job's take the other.
class Retuned : public testing::Test {
 protected:
  using Parameters = std::map<const char*, std::size_t>;

  ~Retuned() override { tune("GemmRoutine", {{"XGEMM_MIN_INDIRECT_SIZE", 2000}}); }

  static void tune(const char* kernel, const Parameters& parameters) {
    std::vector<const char*> names;
    std::vector<std::size_t> values;
    for (const auto& [name, value] : parameters) {
      names.push_back(name);
      values.push_back(value);
    }
    const auto override = reinterpret_cast<decltype(&CLBlastOverrideParameters)>(
        dlsym(dlopen("libclblast.so.1", RTLD_NOW), "CLBlastOverrideParameters"));
    EXPECT_EQ(override(detail::discover().at(std::stoul(device())).id, kernel,
                       CLBlastPrecisionSingle, names.size(), names.data(), values.data()),
              CLBlastSuccess);
  }

  /// Its tiles are `side` by 16, and `across` work-items share the first side.
  static Witness run_with(std::size_t side, std::size_t across) {
    tune("GemmRoutine", {{"XGEMM_MIN_INDIRECT_SIZE", 64}});
    tune("Xgemm", {{"GEMMK", 1},
                   {"KREG", 2},
                   {"KWG", 1},
                   {"KWI", 1},
                   {"MDIMA", 4},
                   {"MDIMC", across},
                   {"MWG", side},
                   {"NDIMB", 4},
                   {"NDIMC", 4},
                   {"NWG", 16},
                   {"SA", 0},
                   {"SB", 0},
                   {"STRM", 0},
                   {"STRN", 0},
                   {"VWM", 1},
                   {"VWN", 1}});
    Options options = every_policy()[0];
    options.chunk = rows;
    return run_on_device(
        Case<float>(Hazard::blobs, rows, 5,
                    {.k = 45, .init = Init::first, .iterations = 2, .kernel = Kernel::clblast},
                    false),
        options);
  }

  static constexpr std::size_t rows = 2000;
  PretendGpu gpu_;
};

TEST_F(Retuned, ClblastIsRightWithTilesThatAreNotSquare) {
  const Witness witness = run_with(32, 4);
  EXPECT_THAT(witness.warnings, IsEmpty());
  EXPECT_THAT(witness.scorers(), ElementsAre("CLBlast"));
}

// Three work-items cannot share 16 columns evenly, and its kernel leaves one out.
TEST_F(Retuned, ClblastIsDroppedWhenOnlyItsLargeProductsAreWrong) {
  const Witness witness = run_with(16, 3);
  EXPECT_THAT(witness.warnings, ElementsAre(HasSubstr("its product of 45 by 2000 rows was wrong")));
  EXPECT_THAT(witness.scorers(), ElementsAre("CLBlast", "the tiled kernel"));
}

}  // namespace
}  // namespace coexec::test
