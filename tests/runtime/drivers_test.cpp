// Where other vendors' drivers differ from the one that the tests run on.
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <fstream>

#include "runtime/opencl/discovery.hpp"
#include "tests/runtime/every_role.hpp"
#include "tests/support/opencl_shim.hpp"
#include "tests/support/overlap_watch.hpp"

namespace coexec::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// Sums `values` on the device twice, and returns the bytes that each pass sent it.
std::array<std::size_t, 2> sent_to_sum(const Options& options, std::span<const unsigned> values) {
  const Runtime runtime(options);
  const auto total = runtime.partial<unsigned>(1);
  const char* source = R"(
    kernel void sum(ulong first, ulong count, global const uint* x, global uint* total) {
      if (get_global_id(0) < count) atomic_add(total, x[get_global_id(0)]);
    })";
  Loop loop = runtime.loop(
      values.size(), [](Range) { FAIL(); },
      Runtime::kernel(source, "sum", runtime.input(values), total));
  std::array<std::size_t, 2> sent{};
  for (std::size_t& bytes : sent) {
    bytes = loop.run().sides[1].bytes_to_device;
    EXPECT_EQ(total.result()[0], std::accumulate(values.begin(), values.end(), 0U));
  }
  return sent;
}

class HostMemory : public testing::Test {
 protected:
  HostMemory() { std::iota(pages_.begin(), pages_.end(), 1); }

  /// Its size is no multiple of a cache line.
  std::span<const unsigned> from_byte(std::size_t byte) const {
    return {pages_.data() + byte / 4, count};
  }

  static constexpr std::size_t count = 300'001;
  static constexpr std::size_t bytes = 4 * count;
  SharedArray<unsigned> pages_{count + 2048};
  Options options_ = on_device(Split::fixed(100), MemoryKind::mapped);
};

TEST_F(HostMemory, IsSharedOnlyWhereTheDriverMakesNoHiddenCopy) {
  const Fault meter;
  const Pose intel({.type = CL_DEVICE_TYPE_GPU,
                    .platform = "Intel(R) OpenCL Graphics",
                    .copies_unaligned = true});
  EXPECT_THAT(sent_to_sum(options_, from_byte(128)), ElementsAre(0, 0));
  EXPECT_THAT(sent_to_sum(options_, from_byte(16)), ElementsAre(bytes, 0));
  EXPECT_EQ(meter.hidden_bytes(), 0);

  const Pose mesa({.platform = "rusticl"});
  EXPECT_THAT(sent_to_sum(options_, from_byte(0)), ElementsAre(0, 0));
  EXPECT_THAT(sent_to_sum(options_, from_byte(128)), ElementsAre(bytes, 0));
}

TEST_F(HostMemory, ThatTheDriverRefusesIsCopied) {
  const Pose rocm({.refuses_inputs = true});
  for (const MemoryKind memory : memory_kinds()) {
    options_.memory = memory;
    EXPECT_THAT(sent_to_sum(options_, from_byte(0)), ElementsAre(bytes, 0));
  }
}

TEST_F(HostMemory, ThatADeviceTakesCountsAgainstTheLimit) {
  if (!devices().at(std::stoul(device())).unified_memory) GTEST_SKIP() << "it has its own";
  const Fault meter;
  options_.memory = MemoryKind::copy;
  options_.host_memory = std::size_t{256} << 20;
  const std::vector<unsigned> values(std::size_t{12} << 20, 3);
  EXPECT_GT(sent_to_sum(options_, values)[1], values.size());
  EXPECT_LE(meter.peak_bytes(), options_.host_memory / 8);
}

TEST(Parts, NoCommandUsesABufferBesideAnOverlappingOne) {
  std::size_t near_misses = 0;
  for (const MemoryKind memory : memory_kinds()) {
    // Aligned and not, resident and streamed; the queue makes caches move under running kernels.
    for (const auto& [chunk, limit, split] : {std::tuple{1 << 14, 0, Split::fixed(100)},
                                              {20'001, 0, Split::fixed(70)},
                                              {1 << 14, 1 << 23, Split::fixed(100)},
                                              {333, 0, Split::queue()}}) {
      Options options = caching(on_device(split, memory));
      options.chunk = chunk;
      options.device_memory = limit;
      const OverlapWatch watch;
      EveryRole loop(Runtime(options), chunk > 333 ? 700'000 : 50'000, true);
      for (int pass = 0; pass < 3; ++pass) {
        loop.run_and_check();
        loop.change_input();
      }
      EXPECT_THAT(watch.overlaps(), IsEmpty()) << "in chunks of " << chunk;
      // NVIDIA's driver would copy each of them to the host.
      EXPECT_TRUE(memory != MemoryKind::copy || watch.early_parts() == 0);
      near_misses += watch.near_misses();
    }
  }
  EXPECT_GT(near_misses, 0) << "no transfer ran beside another command";
}

TEST(Discovery, PassesOverAnEmulatorAndADriverThatIsTooOld) {
  const auto why_passed_over = [](cl_device_type type, const char* language) {
    const Pose pose({.type = type, .language = language});
    const std::vector<DeviceInfo> all = devices();
    EXPECT_EQ(detail::select_devices(all, "auto", false).empty(), !all[0].passed_over.empty());
    return all[0].passed_over;
  };
  EXPECT_EQ(why_passed_over(CL_DEVICE_TYPE_GPU, "OpenCL C 1.2 "), "");
  EXPECT_EQ(why_passed_over(CL_DEVICE_TYPE_ACCELERATOR, "OpenCL C 3.0"),
            "an accelerator must be named");
  EXPECT_THAT(why_passed_over(CL_DEVICE_TYPE_GPU, "OpenCL C 1.1 "),
              HasSubstr("only OpenCL C 1.1,"));
  EXPECT_THAT(error_of([] { detail::select_devices({}, "auto", true); }),
              HasSubstr("RUSTICL_ENABLE="));
}

TEST(Discovery, KnowsOneGpuUnderTwoNames) {
  using detail::PciAddress;
  constexpr cl_uint amd = 0x1002;
  constexpr cl_uint intel = 0x8086;
  std::vector<detail::Found> all{
      {{}, {.name = "gfx90c", .platform = "AMD"}, amd, PciAddress{4, 0}},
      {{}, {.name = "UHD", .platform = "Clover", .passed_over = "too old"}, intel, {}},
      {{}, {.name = "Intel UHD", .platform = "Intel"}, intel, {}},
      {{}, {.name = "Intel UHD", .platform = "Intel"}, intel, {}},
      {{}, {.name = "Radeon Graphics", .platform = "rusticl"}, amd, PciAddress{4, 0}},
      {{}, {.name = "Radeon RX 570", .platform = "rusticl"}, amd, PciAddress{9, 0}},
      {{}, {.name = "Mesa Intel UHD", .platform = "rusticl"}, intel, PciAddress{0, 2}}};
  detail::pass_over_twins(all);
  std::vector<std::string> whys;
  for (const detail::Found& found : all) whys.push_back(found.info.passed_over);
  EXPECT_THAT(whys, ElementsAre("", "too old", "", "", "another driver has it, as device 0", "",
                                "another driver has it, as device 2"));
}

// A sanitizer needs far more address space than the program does.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST(AddressSpace, ThatRunsOutCostsAtMostTheDevice) {
  for (const std::size_t mebibytes : {100, 270, 2000}) {
    const TemporaryFolder programs;
    Log log;
    Options options = log.listen(on_device(Split::fixed(100)));
    options.program_cache = programs.path();
    const Runtime runtime(options);
    const auto build_and_run = [&](const std::string& source) {
      return runtime
          .loop(
              9, [](Range) {}, Runtime::kernel(source, "f"))
          .run()
          .device_share;
    };
    // The driver has its threads and its compiler by the time that the limit starts.
    const std::string source = "kernel void f(ulong first, ulong count) {}";
    build_and_run(source);
    const auto files = [&] {
      return std::distance(std::filesystem::directory_iterator(programs.path()), {});
    };
    const auto before = files();

    std::size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    rlimit usual{};
    getrlimit(RLIMIT_AS, &usual);
    const rlimit tight{pages * getpagesize() + (mebibytes << 20), usual.rlim_max};
    setrlimit(RLIMIT_AS, &tight);
    const double share = build_and_run(source + " // Another.");
    setrlimit(RLIMIT_AS, &usual);
    EXPECT_EQ(share, mebibytes > 100 ? 100 : 0);
    EXPECT_EQ(log.warnings.size(), mebibytes > 100 ? 0 : 1);
    EXPECT_EQ(files() - before, mebibytes > 270 ? 1 : 0);
  }
}
#endif

}  // namespace
}  // namespace coexec::test
