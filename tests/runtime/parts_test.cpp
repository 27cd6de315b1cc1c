// The runtime's small parts, tested from inside.
#include <fstream>
#include <random>

#include "runtime/base/intervals.hpp"
#include "runtime/base/process.hpp"
#include "runtime/opencl/discovery.hpp"
#include "tests/runtime/every_role.hpp"
#include "tests/support/opencl_shim.hpp"

namespace coexec::test {
namespace {

TEST(Intervals, AgreeWithASetOfFlags) {
  std::mt19937 random(1);
  detail::Intervals set;
  std::vector<bool> flags(60);
  for (int step = 0; step < 2000; ++step) {
    const std::size_t begin = random() % 50;
    const Range range{begin, begin + random() % 10};
    const bool add = random() % 2 == 0;
    add ? set.add(range) : set.remove(range);
    for (std::size_t i = range.begin; i < range.end; ++i) flags[i] = add;

    std::vector<bool> held(flags.size(), true);
    for (const Range gap : set.missing({0, flags.size()})) {
      for (std::size_t i = gap.begin; i < gap.end; ++i) held[i] = false;
    }
    ASSERT_EQ(held, flags);
    ASSERT_EQ(set.count({10, 40}), std::count(flags.begin() + 10, flags.begin() + 40, true));
  }
}

TEST(Discovery, ChoosesByNumberNameOrType) {
  using Picks = std::vector<std::size_t>;
  const std::vector<DeviceInfo> all{
      {.name = "GeForce RTX 4090", .platform = "CUDA"},
      {.name = "Arc", .platform = "Intel"},
      {.name = "Arc", .platform = "Mesa", .passed_over = "a twin"},
      {.name = "pthread", .platform = "PoCL", .passed_over = "a CPU"}};
  const auto select = [&](const char* request) {
    return detail::select_devices(all, request, true);
  };
  EXPECT_EQ(select("auto"), (Picks{0, 1}));
  EXPECT_EQ(select("3,geforce,0"), (Picks{3, 0}));
  EXPECT_EQ(select("4090"), Picks{0});
  for (const char* absent : {"4", "radeon", "0,", ""}) {
    EXPECT_TRUE(error_of([&] { select(absent); }).starts_with("there is no device")) << absent;
  }

  const std::span only_pocl = std::span(all).last(1);
  EXPECT_EQ(detail::select_devices(only_pocl, "auto", false), Picks());
  EXPECT_NE(error_of([&] { detail::select_devices(only_pocl, "auto", true); }).find("--device 0"),
            std::string::npos);
}

TEST(Discovery, DealsDevicesOutAmongProcesses) {
  using Hand = std::vector<std::array<std::size_t, 2>>;
  EXPECT_EQ(detail::deal_out(4, 1, 2), (Hand{{1, 1}, {3, 1}}));
  EXPECT_EQ(detail::deal_out(2, 4, 5), (Hand{{0, 3}}));
  EXPECT_EQ(detail::deal_out(2, 3, 5), (Hand{{1, 2}}));
  EXPECT_EQ(detail::deal_out(0, 1, 2), Hand());
}

TEST(Budget, UsesFilesBeyondItsLimitAndGetsItsRoomBack) {
  const Runtime runtime({.device = "none", .host_memory = std::size_t{8} << 20});
  const std::size_t room = runtime.host_room();
  {
    const auto kept = runtime.allocate<char>(room - 5);
    const auto spilled = runtime.allocate<int>(room);
    EXPECT_EQ(runtime.host_room(), 5);
    std::ranges::fill(spilled, 7);
    EXPECT_EQ(std::ranges::count(spilled, 7), room);
  }
  EXPECT_EQ(runtime.host_room(), room);
}

TEST(Cores, FollowTheTightestQuota) {
  const TemporaryFolder root;
  const std::string groups = root.write("cgroup", "0::/a/b\n");
  EXPECT_EQ(detail::cpu_quota(root.path(), groups), 0);
  root.write("a/b/cpu.max", "max 100000\n");
  root.write("a/cpu.max", "250000 100000\n");
  EXPECT_EQ(detail::cpu_quota(root.path(), groups), 3);
  root.write("cpu/cpu.cfs_quota_us", "50000\n");
  root.write("cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(detail::cpu_quota(root.path(), groups), 1);
}

TEST(ControlGroups, OfVersion1HaveTheirLimitsUnderTheJobsPath) {
  const TemporaryFolder root;
  const std::string groups = root.write(
      "cgroup",
      "5:cpuset:/other\n4:memory:/slurm/job_7/step_0\n2:cpu,cpuacct:/slurm/job_7\n0::/\n");
  EXPECT_EQ(detail::memory_quota(root.path(), groups), 0);
  for (const char* unlimited : {"memory/", "memory/slurm/job_7/step_0/"})
    root.write(unlimited + std::string("memory.limit_in_bytes"), "9223372036854771712\n");
  root.write("memory/slurm/job_7/memory.limit_in_bytes", "4000000\n");
  root.write("memory/other/memory.limit_in_bytes", "1\n");
  EXPECT_EQ(detail::memory_quota(root.path(), groups), 4000000);
  root.write("memory.max", "3000000\n");
  EXPECT_EQ(detail::memory_quota(root.path(), groups), 3000000);

  root.write("cpu/cpu.cfs_quota_us", "-1\n");
  root.write("cpu/slurm/job_7/cpu.cfs_quota_us", "400000\n");
  root.write("cpu/slurm/job_7/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(detail::cpu_quota(root.path(), groups), 4);
}

}  // namespace
}  // namespace coexec::test
