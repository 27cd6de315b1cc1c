// Sorting against std::stable_sort, byte for byte.
#include <gmock/gmock.h>

#include <cstring>
#include <numeric>

#include <coexec/sort.hpp>

#include "tests/support/chooser.hpp"
#include "tests/support/opencl_shim.hpp"
#include "tests/support/targets.hpp"

namespace coexec::test {
namespace {

using sort::PieceSort;
constexpr unsigned shapes = 7;

template <class T>
std::vector<T> awkward(std::size_t count, unsigned shape) {
  using Limits = std::numeric_limits<T>;
  const std::array special{T{0},
                           static_cast<T>(-T{0}),
                           Limits::lowest(),
                           Limits::max(),
                           Limits::infinity(),
                           Limits::denorm_min(),
                           Limits::quiet_NaN(),
                           static_cast<T>(-Limits::quiet_NaN())};
  std::mt19937_64 random(count);
  std::vector<T> values(count);
  for (std::size_t i = 0; i < count; ++i) {
    const std::uint64_t bits = random() >> (shape == 1 ? random() % 64 : 0);
    std::memcpy(&values[i], &bits, sizeof(T));
    if (shape == 2) values[i] = special[bits % special.size()];
    if (shape == 3 && bits % 300 != 0) values[i] = 7;
    if (shape == 4) values[i] = static_cast<T>(count - i);
    if (shape == 5) values[i] = static_cast<T>(bits % 100 + (bits >> 63 << 30));
    if (shape == 6) values[i] = Limits::max();
  }
  return values;
}

template <class T>
void expect_sorted(const Runtime& runtime, const std::vector<T>& input,
                   const sort::Options& options) {
  std::vector<std::int64_t> order(input.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order,
      [&](T a, T b) {
        if (std::isnan(a) || std::isnan(b)) return !std::isnan(a);
        return options.descending ? b < a : a < b;
      },
      [&](std::int64_t at) { return input[at]; });
  std::vector<T> expected;
  for (const std::int64_t at : order) expected.push_back(input[at]);

  std::vector<std::int64_t> indices(input.size());
  sort::indices<T>(runtime, input, indices, options);
  EXPECT_TRUE(indices == order);
  std::vector<T> values(input.size());
  sort::values<T>(runtime, input, values, options);
  EXPECT_TRUE(
      std::ranges::equal(std::as_bytes(std::span(values)), std::as_bytes(std::span(expected))));
}

template <class T>
class Sort : public testing::Test {};
using Types =
    testing::Types<float, double, std::int32_t, std::uint32_t, std::int64_t, std::uint64_t>;
TYPED_TEST_SUITE(Sort, Types);

TYPED_TEST(Sort, OnEveryInstructionSet) {
  Chooser choose(1);
  on_every_target([&] {
    for (unsigned shape = 0; shape < shapes; ++shape) {
      for (const std::size_t count :
           {choose.below(3), 1 + choose.below(2000), 3000 + choose.below(20000)}) {
        SCOPED_TRACE(testing::Message() << "shape " << shape << ", " << count);
        expect_sorted(Runtime(choose.schedule(on_cpu())), awkward<TypeParam>(count, shape),
                      {choose.below(2) == 0, choose.any(std::array{0U, 1U, 777U}),
                       static_cast<PieceSort>(choose.below(4))});
      }
    }
  });
  expect_sorted(Runtime(on_cpu(3)), awkward<TypeParam>(300007, 1), {});
}

TEST(Sorting, BeyondMemory) {
  Options schedule = on_cpu(3);
  schedule.host_memory = 1 << 16;
  const Runtime runtime(schedule);
  for (unsigned shape = 0; shape < shapes; ++shape) {
    SCOPED_TRACE(testing::Message() << "shape " << shape);
    expect_sorted(runtime, awkward<float>(270001, shape), {shape % 2 == 0});
    expect_sorted(runtime, awkward<std::int64_t>(140003, shape), {shape % 2 == 1});
  }
}

template <class T>
void under_every_split() {
  for (unsigned turn = 0; Options schedule : every_policy()) {
    if (++turn == 1) schedule.device_memory = 300000;
    Witness witness;
    witness.expect_devices_in(schedule, [&](const Runtime& runtime) {
      for (unsigned shape = 0; shape < shapes; ++shape) {
        SCOPED_TRACE(testing::Message() << "shape " << shape << ", turn " << turn);
        expect_sorted(runtime,
                      awkward<T>(std::array{100003, 1025, 1000}.at((shape + turn) % 3), shape),
                      {shape % 2 == 0, turn == 2 ? 300U : 0});
      }
    });
    EXPECT_THAT(witness.warnings, testing::ElementsAre());
  }
}

TEST(Sorting, UnderEverySplit) {
  under_every_split<float>();
  under_every_split<std::int64_t>();
}

TEST(Sorting, OnAModestGpu) {
  const ModestGpu gpu;
  under_every_split<double>();
  under_every_split<std::uint32_t>();
}

TEST(Sorting, AfterADeviceFails) {
  const std::vector input = awkward<float>(20000, 0);
  fail_throughout(every_policy()[0],
                  [&](const Options& options) { expect_sorted(Runtime(options), input, {}); });
}

TEST(Sorting, RefusesToWorkInPlace) {
  std::vector<int> values(5);
  EXPECT_EQ(error_of([&] { sort::values<int>(Runtime(on_cpu()), values, values); }),
            "a sort's output cannot overlap its input");
}

// Under Oclgrind too.
TEST(Kernels, OfSorting) {
  const PretendGpu gpu;
  const Runtime runtime(every_policy()[0]);
  expect_sorted(runtime, awkward<float>(2100, 5), {});
  expect_sorted(runtime, awkward<std::int64_t>(37, 0), {});
}

}  // namespace
}  // namespace coexec::test
