// A kernel's arguments go by name, and a mistake in them does not compile.
#include <gtest/gtest.h>

#include "kernels/sort/sort.cl.hpp"
#include "tests/support/environment.hpp"

namespace coexec::test {
namespace {

using sort_cl::CopyRecords;

// One that is out of order is an error of the language's own.
template <class Kernel, class Count>
constexpr bool by_name =
    requires(Count count) { Kernel{.records = no_buffer, .count = count, .out = no_buffer}; };
template <class Kernel>
constexpr bool by_position = requires {
  Kernel{no_buffer, 1U, no_buffer};
};
template <class Kernel>
constexpr bool one_missing = requires { Kernel{.records = no_buffer, .count = 1U}; };

static_assert(by_name<CopyRecords, std::uint32_t> && by_name<CopyRecords, Scalar<std::uint32_t>>);
static_assert(!by_name<CopyRecords, int> && !by_name<CopyRecords, std::size_t>);
static_assert(!by_name<CopyRecords, Array> && !std::convertible_to<Scalar<int>, BufferParameter>);
static_assert(!by_position<CopyRecords> && !one_missing<CopyRecords>);

TEST(Parameters, FindTheBodysArraysInAnyOrder) {
  const Runtime runtime(on_device(Split::fixed(100)));
  const std::vector<std::uint32_t> from{3, 1, 2};
  std::vector<std::uint32_t> to(3);
  const Array in = runtime.input(from);
  const Array out = runtime.output(to);
  auto copy = [=](const KernelLauncher& launcher) {
    const auto count = static_cast<std::uint32_t>(launcher->items.size());
    launcher.run(
        CopyRecords{.records = in, .count = count, .out = out},
        {.build_options = "-DWIDTH=4 -DGROUP=1 -DRUN=4 -DDIGIT=1 -DSMALL=2", .group_size = 1}, 1);
  };
  runtime
      .loop(
          3, [](Range) { FAIL(); },
          launching(sort_cl::source, {out, in}, [=](const DeviceInfo&) { return copy; }))
      .run();
  EXPECT_EQ(to, from);
}

}  // namespace
}  // namespace coexec::test
