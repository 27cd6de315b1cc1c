// What a loop of two bodies does with a kernel that is not fit for it.
#include "tests/runtime/share/share.hpp"

namespace coexec::test {
namespace {

using TwoBodies = Share;

TEST_F(TwoBodies, AKernelThatAsksForItsGroupIsRefusedByName) {
  const std::string source = R"(
size_t place(void) { return get_group_id(0) * get_local_size(0) + get_local_id(0); }
#define ASK(what) get_##what(0)
kernel void k(global uint* x) { x[place()] = place(); }
kernel void pasted(global uint* x) { x[get_global_id(0)] = get_global_id(0) % ASK(global_size); }
kernel void plain(global uint* x) { x[get_global_id(0)] = get_global_id(0); })";
  build(source);
  const Runtime runtime = halving();
  const auto share_of = [&](const auto& make_body) {
    Values values(1024);
    const auto fill = [&](Range items) {
      for (std::size_t i = items.begin; i < items.end; ++i) values[i] = i;
    };
    const double share =
        runtime.loop(1024, fill, make_body(runtime.output(values))).run().device_share;
    EXPECT_EQ(values, counting(1024));
    return share;
  };
  const detail::Kernel pasted = kernel("pasted");
  const detail::Kernel plain = kernel("plain");
  EXPECT_EQ(share_of([&](const Array& x) { return Runtime::whole_kernel(source, "k", x); }), 0);
  EXPECT_EQ(share_of([&](const Array& x) { return Runtime::whole_kernel(pasted.get(), x); }), 0);
  EXPECT_EQ(share_of([&](const Array& x) { return Runtime::whole_kernel(plain.get(), x); }), 50);
  EXPECT_THAT(log_.warnings, ElementsAre(HasSubstr("the kernel k calls get_group_id"),
                                         HasSubstr("the kernel pasted calls get_global_size")));
}

TEST_F(TwoBodies, AKernelMayAskAboutTheDimensionThatIsNotCut) {
  Values values(32 * 64);
  const Runtime runtime = halving();
  const auto fill = [&](Range rows) {
    for (std::size_t i = 32 * rows.begin; i < 32 * rows.end; ++i) values[i] = i;
  };
  const char* source = R"(
kernel void k(global uint* x) {
  const size_t i = get_global_id(1) * get_global_size(0) + 8 * get_group_id(0) + get_local_id(0);
  x[i] = i;
})";
  DeviceBody body = Runtime::whole_kernel(source, "k", runtime.output(values, 32)).by_rows(32);
  EXPECT_EQ(runtime.loop(64, fill, body).run().device_share, 50);
  EXPECT_EQ(runtime.loop(64, fill, std::move(body).in_groups(8)).run().device_share, 50);
  EXPECT_EQ(values, counting(32 * 64));
}

// Each stray write stores the value that is there already.
TEST_F(TwoBodies, CheckReportsAWriteOutsideTheSliceAndUndoesIt) {
  load(R"(
kernel void k(global uint* x, uint stray) {
  x[get_global_id(0)] = 1;
  if (stray) x[999] = 1;
})");
  const Buffer home = buffer(Values(1000, 1));
  const Runtime runtime = halving();
  const auto x = runtime.mirror<unsigned>(home.get(), 1000);
  const auto strays = [&](bool on_cpu, unsigned on_device) {
    const auto cpu = [&](Range items) {
      std::fill(x.data() + items.begin, x.data() + items.end, 1);
      if (on_cpu) x.data()[999] = 1;
    };
    const DeviceBody body = Runtime::whole_kernel(kernel_.get(), x.output(), on_device);
    return runtime
        .loop(1000, cpu, body, {.chunk = 100, .begin = [&](bool /*cold*/) { x.data()[500] = 1; }})
        .check(0, 2);
  };
  EXPECT_THAT(strays(false, 0), IsEmpty());
  for (const bool on_cpu : {true, false}) {
    const std::vector<Mismatch> found = strays(on_cpu, on_cpu ? 0 : 1);
    ASSERT_EQ(found.size(), 1);
    EXPECT_EQ(found[0].item, 999);
    EXPECT_EQ(found[0].message,
              "argument 0, item 999, element 0: " + (on_cpu ? "the CPU" : found_.info.name) +
                  " writes it, outside the slice of items 0 to 99");
  }
  EXPECT_EQ(read(home), Values(1000, 1));
}

TEST_F(TwoBodies, CheckReportsAChunkKernelThatIgnoresItsCount) {
  Values values(100, 7);
  const Runtime runtime = halving();
  const auto cpu = [&](Range items) { std::fill_n(&values[items.begin], items.size(), 1); };
  const char* source =
      "kernel void k(ulong first, ulong count, global uint* x) { x[get_global_id(0)] = 1; }";
  const std::vector<Mismatch> found =
      runtime.loop(100, cpu, Runtime::kernel(source, "k", runtime.output(values)), {.chunk = 64})
          .check();
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0].item, 100);
  EXPECT_EQ(values, Values(100, 7));
}

}  // namespace
}  // namespace coexec::test
