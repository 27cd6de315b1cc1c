// What cannot be split runs whole, with the right result, and the log says why.
#include <thread>

#include "tests/runtime/share/share.hpp"

namespace coexec::test {
namespace {

struct Hazard {
  const char* name;
  const char* source;
  const char* why;  ///< Null if it is safe.
};

class ShareHazard : public Share, public testing::WithParamInterface<Hazard> {};

TEST_P(ShareHazard, IsFoundOrRuledOut) {
  const TemporaryFolder folder;
  folder.write("tally.h", "void tally(global uint* x) { atomic_inc(x); }\n");
  const std::string source = GetParam().source;
  load(source, source.starts_with("#include") ? "-I " + folder.path().string() : "");
  const Runtime runtime = halving();
  for (int pass = 0; pass < 2; ++pass)
    EXPECT_EQ(as_plain(runtime, {512}, {16}, counting(512)), GetParam().why != nullptr ? 100 : 50);
  if (GetParam().why == nullptr) {
    EXPECT_THAT(log_.warnings, IsEmpty());
  } else {
    EXPECT_THAT(log_.warnings, ElementsAre(testing::AllOf(HasSubstr("the kernel k runs whole on "),
                                                          HasSubstr(GetParam().why))));
  }
}

// Both sides would add the same to a counter, so no merge could see these atomics.
INSTANTIATE_TEST_SUITE_P(
    Share, ShareHazard,
    testing::Values(
        Hazard{"GlobalAtomic", "kernel void k(global uint* x) { atomic_add(&x[0], 2); }",
               "global atomics (atomic_add)"},
        Hazard{"PastedAtomic", R"(
#define DO(what, to) atom_##what(to)
#pragma OPENCL EXTENSION cl_khr_global_int32_base_atomics : enable
void count(global uint* x) { DO(inc, x); }
kernel void k(global uint* x) { count(x); })",
               "global atomics (atom_inc)"},
        Hazard{"IncludedAtomic",
               "#include \"tally.h\"\nkernel void k(global uint* x) { tally(x); }",
               "global atomics (atomic_inc)"},
        Hazard{"LocalAtomicsAndOtherKernels", R"(
kernel void other(global uint* x) {
#pragma unroll
  for (int i = 0; i < 2; ++i) atomic_inc(x), printf("}");
}
kernel void k(global uint* x) {
  local uint sum;  // Not atomic_add(x, 1).
  if (get_local_id(0) == 0) sum = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(&sum, x[get_global_id(0)]);
  barrier(CLK_LOCAL_MEM_FENCE);
#ifdef ABSENT
  atomic_add(x, sum);
#endif
  x[get_global_id(0)] = sum;
})",
               nullptr},
        Hazard{"Printing", R"(kernel void k(global uint* x) { if (x[1] == 7) printf("7"); })",
               "uses printf"},
        Hazard{"Volatile", "kernel void k(volatile global uint* x) { x[get_global_id(0)] = 1; }",
               "volatile global"}),
    [](const auto& info) { return std::string(info.param.name); });

// Joined byte by byte, 0x0005 and 0x0100 would give 0x0105.
TEST_F(Share, TwoValuesForOneElementAreNotMerged) {
  cl_kernel race = load(R"(
typedef uint word;
kernel void k(global word* x, global word* winner) {
  x[get_global_id(0)] += 1;
  if (get_global_id(0) == 0) *winner = 5;
  if (get_global_id(0) == 1023) *winner = 256;
})");
  const Buffer x = buffer(Values(1024));
  const Buffer winner = buffer({0});
  Loop loop = halving().share(race, {1024}, {16}, x.get(), winner.get());
  EXPECT_EQ(loop.run().sides[0].launches, 1);
  EXPECT_THAT(read(winner)[0], testing::AnyOf(5, 256));
  EXPECT_EQ(loop.run().sides[0].launches, 0);
  EXPECT_EQ(read(x), Values(1024, 2));
  EXPECT_THAT(log_.warnings,
              ElementsAre(HasSubstr("different values to one element of argument 1")));
}

// An address differs between the sides, as a result that a driver has compiled wrongly would.
TEST_F(Share, SidesThatDisagreeOnASampleAreNotMixed) {
  cl_kernel where = load(R"(
kernel void k(global uint* x, uint on) {
  if (on) x[get_global_id(0)] = (ulong)x >> 4;
})");
  const Buffer x = buffer(Values(1024));
  const Runtime runtime = halving();
  // This shows nothing, nor does the first sample, so there is a second.
  EXPECT_THAT(runtime.share(where, {1024}, {16}, x.get(), 0).check(), IsEmpty());
  EXPECT_EQ(runtime.share(where, {1024}, {16}, x.get(), 0).run().device_share, 50);
  EXPECT_EQ(runtime.share(where, {1024}, {16}, x.get(), 1).run().device_share, 100);
  EXPECT_EQ(read(x), Values(1024, read(x)[0]));
  EXPECT_THAT(log_.warnings, ElementsAre(HasSubstr("gives argument 0 other values")));
}

TEST_F(Share, SomeCallsOfASafeKernelRunWhole) {
  load("kernel void k(global uint* x) { x[get_global_id(0)] = get_group_id(0); }");
  const Runtime runtime = halving();
  EXPECT_EQ(as_plain(runtime, {512}, {}, Values(512)), 100);
  const Buffer hidden = buffer(Values(512), CL_MEM_HOST_NO_ACCESS);
  EXPECT_EQ(runtime.share(kernel_.get(), {512}, {16}, hidden.get()).run().device_share, 100);
  EXPECT_EQ(as_plain(runtime, {512}, {16}, Values(512)), 50);
  EXPECT_THAT(log_.warnings,
              ElementsAre(HasSubstr("calls get_group_id, but was given no local size"),
                          HasSubstr("keep the host from reading it")));
}

TEST_F(Share, AnImageRunsWhole) {
  cl_kernel look = load(R"(
kernel void k(read_only image2d_t image, sampler_t sampler, global uint* x) {
  x[get_global_id(0)] = read_imageui(image, sampler, (int2)(get_global_id(0) % 2, 0)).x;
})");
  Values pixels = counting(8, 1, 1);
  const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT32};
  const cl_image_desc shape{CL_MEM_OBJECT_IMAGE2D, 2, 1};
  const auto image = create<Buffer>("", clCreateImage, context_.get(), CL_MEM_COPY_HOST_PTR,
                                    &format, &shape, pixels.data());
  const auto sampler = create<Handle<cl_sampler, clReleaseSampler>>(
      "", clCreateSampler, context_.get(), CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST);
  const Buffer x = buffer(Values(4));
  halving().share(look, {4}, {1}, image.get(), sampler.get(), x.get()).run();
  EXPECT_THAT(read(x), ElementsAre(1, 5, 1, 5));
  EXPECT_THAT(log_.warnings, ElementsAre(HasSubstr("argument 0 is an image")));
}

constexpr const char* doubling = "kernel void k(global uint* x) { x[get_global_id(0)] *= 2; }";

// Under the automatic split too, though the kernel is far too short to be split.
TEST_F(Share, AProgramWithNoSourceRunsWhole) {
  build(doubling);
  std::string binary(query<std::size_t>(clGetProgramInfo, program_.get(), CL_PROGRAM_BINARY_SIZES),
                     0);
  auto* bytes = reinterpret_cast<unsigned char*>(binary.data());
  check(clGetProgramInfo(program_.get(), CL_PROGRAM_BINARIES, sizeof bytes, &bytes, nullptr), "");
  const std::size_t size = binary.size();
  program_ = create<Program>("", clCreateProgramWithBinary, context_.get(), 1, &found_.id, &size,
                             const_cast<const unsigned char**>(&bytes), nullptr);
  check(clBuildProgram(program_.get(), 1, &found_.id, "", nullptr, nullptr), "");
  kernel_ = kernel("k");
  EXPECT_EQ(as_plain(Runtime(queue_.get(), log_.listen({})), {64}, {16}, counting(64)), 100);
  EXPECT_THAT(log_.warnings, ElementsAre(HasSubstr("its program has no source")));
}

TEST_F(Share, WithNoDriverForTheCpuEverythingRunsOnTheCallersDevice) {
  load(doubling);
  Options options = log_.listen(on_device(Split::fixed(50)));
  {
    const PretendGpu all_devices;
    EXPECT_EQ(as_plain(Runtime(queue_.get(), options), {64}, {16}, counting(64)), 100);
  }
  options.cpu_driver = "none";
  EXPECT_EQ(as_plain(Runtime(queue_.get(), options), {64}, {16}, counting(64)), 100);
  EXPECT_THAT(log_.warnings, ElementsAre(HasSubstr("no OpenCL driver for the CPU. Install PoCL"),
                                         HasSubstr("is \"none\"")));
}

TEST_F(Share, AnotherDriverThanTheCallersIsPreferredAndGetsTheThreadsAskedFor) {
  load(doubling);
  std::string expected = found_.info.platform;
  for (const DeviceInfo& other : devices()) {
    if (is_sound_cpu_driver(other) && expected == found_.info.platform) expected = other.platform;
  }
  Options options = log_.listen_closely(on_device(Split::fixed(50)));
  options.threads = 1;
  EXPECT_EQ(as_plain(Runtime(queue_.get(), options), {64}, {16}, counting(64)), 50);
  EXPECT_THAT(log_.details, testing::Contains(testing::AllOf(HasSubstr("use 1 cores of"),
                                                             testing::EndsWith(expected))));
}

// PoCL needs its own, and Intel's driver installs another when the runtime opens it.
TEST_F(Share, TheHandlerOfDivisionByZeroIsLeftAsItWas) {
  load(doubling);
  const auto handler = [] {
    struct sigaction found {};
    sigaction(SIGFPE, nullptr, &found);
    return found.sa_sigaction;
  };
  const auto before = handler();
  EXPECT_EQ(as_plain(halving(), {64}, {16}, counting(64)), 50);
  EXPECT_EQ(handler(), before);
}

// The caller's device has the only copy, so its own failure is an error.
TEST_F(Share, AFailureIsAnErrorOrCostsOnlyTime) {
  load(triple);
  const Buffer in = buffer(counting(1024));
  const auto attempt = [&](Fault::Kind kind, std::size_t position) {
    const Buffer x = buffer(counting(1024));
    Options options = log_.listen(on_device(Split::fixed(50)));
    options.patience = 1;
    const Runtime runtime(queue_.get(), options);
    Loop loop = runtime.share(kernel_.get(), {1024}, {16}, in.get(), x.get(), 0);
    loop.run();
    PassStats stats;
    std::string error;
    {
      const Fault fault(kind, position);
      error = error_of([&] { stats = loop.run(); });
      if (fault.struck() == nullptr) return std::string("unspoilt");
    }
    if (error != "no error") return std::string("error");
    loop.run();
    EXPECT_EQ(read(x), counting(1024, 40)) << position;
    return std::string(stats.sides[0].lost ? "lost" : "whole");
  };
  for (const Fault::Kind kind : {Fault::Kind::error, Fault::Kind::silent}) {
    std::set<std::string> ends;
    for (std::size_t position = 0; !ends.contains("unspoilt"); ++position)
      ends.insert(attempt(kind, position));
    EXPECT_THAT(ends, testing::IsSupersetOf({"error", "lost", "whole"}));
  }
}

TEST_F(Share, ADriverForTheCpuThatHangsIsLeftBehind) {
  load(triple);
  const Buffer in = buffer(counting(1024));
  const Buffer x = buffer(counting(1024));
  Options options = log_.listen(on_device(Split::fixed(0)));
  options.patience = 1;
  Loop loop =
      Runtime(queue_.get(), options).share(kernel_.get(), {1024}, {16}, in.get(), x.get(), 0);
  loop.run();
  const std::thread::id caller = std::this_thread::get_id();
  const auto released = std::make_shared<std::atomic<bool>>();
  {
    const Hook hang(Hook::Before::launch, [=] {
      if (std::this_thread::get_id() != caller) released->wait(false);
    });
    const PassStats stats = loop.run();
    EXPECT_TRUE(stats.sides[0].lost);
    EXPECT_EQ(stats.device_share, 100);
  }
  *released = true;
  released->notify_all();
  loop.run();
  EXPECT_EQ(read(x), counting(1024, 40));
  EXPECT_THAT(log_.warnings, testing::Contains(HasSubstr("stopped answering")));
}

}  // namespace
}  // namespace coexec::test
