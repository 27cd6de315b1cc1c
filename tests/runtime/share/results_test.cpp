// A split pass leaves what a plain launch would.
#include <numeric>

#include "tests/runtime/share/share.hpp"

namespace coexec::test {
namespace {

TEST_F(Share, EveryWorkItemIsToldWhatAPlainLaunchWouldTellIt) {
  load(R"(
#define GROUP get_group_id
void note(global uint* to, uint d) {
  to[0] = get_global_id(d), to[1] = GROUP(d), to[2] = get_num_groups(d), to[3] = get_global_size(d);
  to[4] = get_global_offset(d), to[5] = get_local_id(d), to[6] = get_local_size(d);
  to[7] = get_work_dim();
}
kernel void k(global uint* out) {
  const size_t row = get_global_id(2) * get_global_size(1) + get_global_id(1);
  global uint* own = out + 24 * (row * get_global_size(0) + get_global_id(0));
  note(own, 0), note(own + 8, 1), note(own + 16, 2);
})");
  const Runtime runtime = halving();
  // With the items of the dimension that should be split.
  const std::vector<std::tuple<NdRange, NdRange, std::size_t>> ranges{{{128}, {4}, 128},
                                                                      {{8, 40}, {4, 2}, 40},
                                                                      {{8, 4, 34}, {4, 2, 1}, 34},
                                                                      {{96, 4, 2}, {4, 2, 1}, 96}};
  for (const auto& [global, local, items] : ranges) {
    EXPECT_EQ(as_plain(runtime, global, local, Values(24 * 1088, 9)), 50);
    const Buffer out = buffer(Values(24 * 1088));
    EXPECT_EQ(runtime.share(kernel_.get(), global, local, out.get()).run().items, items);
  }
  EXPECT_THAT(log_.warnings, IsEmpty());
}

TEST_F(Share, TheLocalSizeMayBeLeftEmptyAndTheRangeOdd) {
  load(R"(
kernel void k(global uint* x) {
  x[get_global_id(1) * get_global_size(0) + get_global_id(0)] *= get_global_size(0) + PLUS;
})",
       "-D PLUS=5 -Dd=1 -Werror");
  const Runtime runtime = halving();
  EXPECT_NEAR(as_plain(runtime, {1031}, {}, counting(2000)), 50, 15);
  EXPECT_NEAR(as_plain(runtime, {35, 53}, {}, counting(2000)), 50, 2);
  EXPECT_THAT(log_.warnings, IsEmpty());
}

TEST_F(Share, ScatteredBytesAreUpdatedInPlaceUnderEveryPolicy) {
  cl_kernel scatter = load(R"(
kernel void k(global const uint* places, global uchar* bytes, local uint* held, uint step) {
  held[get_local_id(0)] = places[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint at = held[get_local_size(0) - 1 - get_local_id(0)];
  if (at % 3 != step % 3) bytes[at] = 5 * bytes[at] + step;
})");
  constexpr std::size_t items = 20'000;
  Values places = counting(items + 4);
  std::shuffle(places.begin(), places.end(), std::mt19937(1));
  const Buffer where = buffer(places);
  std::vector<Options> schedules = every_policy();
  schedules.push_back(on_device(Split::fixed(0)));
  for (const Options& options : schedules) {
    const Buffer plain = buffer(counting(items / 4 + 1, 2'654'435'761));
    const Buffer shared = buffer(read(plain));
    const Runtime runtime(queue_.get(), options);
    const Scalar<unsigned> step(0);
    Loop loop =
        runtime.share(scatter, {items}, {16}, where.get(), shared.get(), local_bytes(64), step);
    for (unsigned pass = 0; pass < 4; ++pass) {
      // The caller's own commands come between passes.
      for (cl_mem each : {plain.get(), shared.get()})
        std::ignore =
            enqueue("", nullptr, clEnqueueFillBuffer, queue_.get(), each, &pass, 4, 400, 800);
      step.set(pass);
      const PassStats stats = loop.run();
      EXPECT_EQ(stats.sides[0].items + stats.sides[1].items, items);
      if (options.split.policy == Split::Policy::fixed) {
        EXPECT_NEAR(stats.device_share, options.split.percent, 1);
      }
      launch_plainly({items}, {16}, {where.get(), plain.get(), local_bytes(64), pass});
      ASSERT_EQ(read(shared), read(plain));
    }
  }
}

TEST_F(Share, ReadOnlyBuffersAreKnownByQualifierOrFlagAndCopiedOnce) {
  cl_kernel add = load(R"(
kernel void k(global const uint* a, constant uint* b, global uint* c, global uint* out) {
  const size_t i = get_global_id(0);
  out[i] = a[i] + b[i % 4] + c[i];
})");
  constexpr std::size_t items = 1 << 18;
  const auto room_taken = [&](cl_mem_flags flags) {
    const Buffer a = buffer(counting(items));
    const Buffer b = buffer(Values(4, 1));
    const Buffer c = buffer(counting(items), flags);
    const Buffer out = buffer(Values(items));
    const Runtime runtime = halving();
    const std::size_t room = runtime.host_room();
    const PassStats stats =
        runtime.share(add, {items}, {64}, a.get(), b.get(), c.get(), out.get()).run();
    EXPECT_EQ(read(out), counting(items, 2, 1));
    EXPECT_EQ(stats.sides[1].bytes_to_device, 2 * items);
    // In whole buffers, beside their margins.
    return (room - runtime.host_room()) / (4 * items + (512 << 10));
  };
  EXPECT_EQ(room_taken(0), 5);
  EXPECT_EQ(room_taken(CL_MEM_READ_ONLY), 4);
}

TEST_F(Share, ABufferThatOnlyClaimsToBeReadOnlyIsMerged) {
  cl_kernel cheat = load(R"(
kernel void k(global const uint* a, global uint* b, uint from) {
  if (from > 0) ((global uint*)a)[get_global_id(0)] += 1;
  if (from > 1) b[get_global_id(0)] += 2;
})");
  const Buffer a = buffer(counting(1024));
  const Buffer b = buffer(counting(1024), CL_MEM_READ_ONLY);
  const Runtime runtime = halving();
  for (const auto& [from, share] : {std::pair(0, 50), {1, 50}, {1, 50}, {2, 100}, {2, 50}})
    EXPECT_EQ(runtime.share(cheat, {1024}, {16}, a.get(), b.get(), from).run().device_share, share);
  EXPECT_EQ(read(a), counting(1024, 1, 4));
  EXPECT_EQ(read(b), counting(1024, 1, 4));
  EXPECT_THAT(log_.warnings, IsEmpty());
}

class ShareParts : public Share, public testing::WithParamInterface<bool> {};
INSTANTIATE_TEST_SUITE_P(Share, ShareParts, testing::Bool());

TEST_P(ShareParts, OneBufferMayBeTwoArgumentsAndPartsOfOneMayNotOverlap) {
  load(triple);
  const SharedArray<unsigned> memory(4096);
  std::iota(memory.begin(), memory.end(), 0);
  const auto whole = create<Buffer>("", clCreateBuffer, context_.get(),
                                    GetParam() ? CL_MEM_USE_HOST_PTR : CL_MEM_COPY_HOST_PTR,
                                    4 * 4096, memory.data());
  const Runtime runtime = halving();
  EXPECT_EQ(
      runtime.share(kernel_.get(), {4096}, {16}, whole.get(), whole.get(), 1).run().device_share,
      50);
  EXPECT_EQ(read(whole), counting(4096, 4, 1));

  const auto part = [&](std::size_t first, std::size_t count) {
    const cl_buffer_region region{4 * first, 4 * count};
    return create<Buffer>("", clCreateSubBuffer, whole.get(), 0, CL_BUFFER_CREATE_TYPE_REGION,
                          &region);
  };
  const auto share_of = [&](const Buffer& in, const Buffer& x) {
    return runtime.share(kernel_.get(), {1024}, {16}, in.get(), x.get(), 0).run().device_share;
  };
  EXPECT_EQ(share_of(part(0, 1024), part(1024, 1024)), 50);
  EXPECT_THAT(log_.warnings, IsEmpty());
  EXPECT_EQ(share_of(part(0, 3072), part(2048, 1024)), 100);
  const Values found = read(whole);
  EXPECT_EQ(share_of(whole, part(2048, 1024)), 100);
  EXPECT_THAT(log_.warnings, ElementsAre(HasSubstr("arguments 0 and 1 overlap")));
  EXPECT_EQ(found[2047], 3 * (4 * 2047 + 1) + 4 * 1023 + 1);
  EXPECT_EQ(found[3071], 3 * (4 * 3071 + 1) + 4 * 1023 + 1);
}

TEST_F(Share, AnSvmPointerNeedsNoSize) {
  load(triple);
  constexpr std::size_t items = 1008;
  const Buffer in = buffer(counting(items));
  const Runtime runtime = halving();
  std::vector<cl_svm_mem_flags> kinds{CL_MEM_READ_WRITE};
  if (found_.info.fine_grained_svm) kinds.push_back(CL_MEM_SVM_FINE_GRAIN_BUFFER);
  for (const cl_svm_mem_flags kind : kinds) {
    auto* x = static_cast<unsigned*>(clSVMAlloc(context_.get(), kind, 4 * items, 0));
    Values values = counting(items);
    const auto copy = [&](void* to, const void* from) {
      wait_for(
          enqueue("", nullptr, clEnqueueSVMMemcpy, queue_.get(), CL_TRUE, to, from, 4 * items));
    };
    copy(x, values.data());
    for (const KernelArgument& argument : {KernelArgument(x), svm(x, 4 * items)}) {
      const PassStats stats =
          runtime.share(kernel_.get(), {items}, {16}, in.get(), argument, 1).run();
      EXPECT_NEAR(stats.device_share, 50, 1);
    }
    copy(values.data(), x);
    EXPECT_EQ(values, counting(items, 13, 4));
    clSVMFree(context_.get(), x);
  }
  EXPECT_THAT(log_.warnings, IsEmpty());
}

constexpr const char* smear_rows = R"(
kernel void k(global const uint* in, global uint* out, global const uint* table) {
  const size_t y = get_global_id(1), at = y * 64 + get_global_id(0);
  if (get_global_id(0) == 63) return;
  out[at] = table[y % 7] + in[at] + (y > 0 ? 2 * in[at - 64] : 0) + (y < 127 ? in[at + 64] : 0);
})";

TEST_F(Share, RolesSaveCopiesAndAHeldMirrorIsCopiedOnce) {
  load(smear_rows);
  constexpr std::size_t cells = 64 * 128;
  const std::array plain{buffer(counting(cells)), buffer(Values(cells, 3))};
  const std::array shared{buffer(counting(cells)), buffer(Values(cells, 3))};
  const Buffer table = buffer(counting(7));
  const Runtime runtime = halving();
  const auto now = runtime.mirror<unsigned>(shared[0].get(), cells);
  const auto next = runtime.mirror<unsigned>(shared[1].get(), cells);
  const auto fixed = runtime.mirror<unsigned>(table.get(), 7);
  Loop loop = runtime.share(kernel_.get(), {64, 128}, {8, 4}, now.input(64, 1), next.output(64),
                            fixed.broadcast());
  EXPECT_THAT(loop.check(), IsEmpty());
  fixed.hold();
  for (std::size_t pass = 0; pass < 4; ++pass) {
    if (pass == 2) now.hold(), next.hold();
    const SideStats device = loop.run().sides[1];
    EXPECT_EQ(device.bytes_to_host, 4 * (65 * 64 + 64 * 64 + (pass == 0 ? 7 : 0)));
    EXPECT_EQ(device.bytes_to_device, 4 * 64 * 64);
    now.swap(next);
    launch_plainly({64, 128}, {8, 4},
                   {plain[pass % 2].get(), plain[1 - pass % 2].get(), table.get()});
  }
  for (const auto& mirror : {now, next, fixed}) mirror.release();
  EXPECT_EQ(read(shared[0]), read(plain[0]));
}

TEST_F(Share, CheckComparesWithAPlainLaunchAndChangesNothing) {
  load(smear_rows);
  constexpr std::size_t cells = 64 * 128;
  const Buffer in = buffer(counting(cells, 1, 1));
  const Buffer out = buffer(Values(cells, 5));
  const Buffer table = buffer(counting(7));
  const Runtime runtime = halving();
  // The role leaves out the halo.
  const Array rows = runtime.mirror<unsigned>(in.get(), cells).input(64);
  Loop loop = runtime.share(kernel_.get(), {64, 128}, {8, 4}, rows, out.get(), table.get());
  const std::vector<Mismatch> found = loop.check();
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0].argument, 1);
  EXPECT_EQ(found[0].element, 64 * 64);
  EXPECT_THAT(found[0].message, HasSubstr("a plain launch gives 0x"));
  loop.set_argument(0, in.get());
  EXPECT_THAT(loop.check(), IsEmpty());
  EXPECT_EQ(read(out), Values(cells, 5));
}

TEST_F(Share, PartOfTheRangeMayRun) {
  load(triple);
  const Buffer in = buffer(Values(1024));
  const Buffer x = buffer(Values(1024, 1));
  Loop loop = halving().share(kernel_.get(), {1024}, {16}, in.get(), x.get(), 0);
  EXPECT_EQ(loop.run({256, 512}).sides[0].items, 128);
  Values expected(1024, 1);
  std::fill_n(&expected[256], 256, 3);
  EXPECT_EQ(read(x), expected);
  EXPECT_THAT(error_of([&] { loop.run({0, 8}); }), HasSubstr("whole work-group"));
}

}  // namespace
}  // namespace coexec::test
