// Prints, as JSON, the float32 FMA peak and the read bandwidth of all the CPU's workers.
#include <chrono>
#include <iostream>

#include <coexec/runtime.hpp>

#include "kernels/common/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bench/machine.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace coexec::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

/// Returns how many multiply-adds it did.
double multiply_add(std::size_t steps, float* sink) {
  const hn::ScalableTag<float> d;
  std::array<hn::Vec<decltype(d)>, 12> chains;
  for (std::size_t i = 0; i < chains.size(); ++i) chains[i] = hn::Iota(d, *sink + i);
  const auto factor = hn::Set(d, *sink + 0.5F);
  for (std::size_t step = 0; step < steps; ++step) {
    for (auto& chain : chains) chain = hn::MulAdd(chain, factor, factor);
  }
  for (const auto& chain : chains) *sink += hn::GetLane(chain);
  return static_cast<double>(steps * chains.size() * hn::Lanes(d));
}

std::int32_t read_all(const std::int32_t* words, std::size_t count) {
  const hn::ScalableTag<std::int32_t> d;
  auto sum = hn::Zero(d);
  for (std::size_t i = 0; i < count; i += hn::Lanes(d)) {
    hwy::Prefetch(words + i + 512);
    sum = hn::Xor(sum, hn::Load(d, words + i));
  }
  return hn::GetLane(sum);
}

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace coexec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace coexec {
namespace {
HWY_EXPORT(multiply_add);
HWY_EXPORT(read_all);
HWY_EXPORT(target_name);

double best_seconds(const std::function<void()>& run) {
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int repeat = 0; repeat < 7; ++repeat) {
    const auto start = std::chrono::steady_clock::now();
    run();
    best = std::min<std::chrono::duration<double>>(best, std::chrono::steady_clock::now() - start);
  }
  return best.count();
}

void report() {
  const Runtime runtime({.device = "none"});
  std::vector<double> done(runtime.workers());
  const double computing = best_seconds([&] {
    runtime.for_each(done.size(), 1, [&](Range task) {
      float sink = 0;
      done[task.begin] = HWY_DYNAMIC_DISPATCH(multiply_add)(std::size_t{1} << 24, &sink);
    });
  });

  const SharedArray<std::int32_t> words(std::size_t{1} << 28);
  const std::size_t chunk = std::size_t{1} << 20;
  runtime.for_each(words.size(), chunk,
                   [&](Range part) { std::fill_n(&words[part.begin], chunk, 1); });
  const double reading = best_seconds([&] {
    runtime.for_each(words.size(), chunk, [&](Range part) {
      words[part.begin] = HWY_DYNAMIC_DISPATCH(read_all)(&words[part.begin], chunk);
    });
  });
  std::cout << R"({"target": ")" << HWY_DYNAMIC_DISPATCH(target_name)() << R"(", "threads": )"
            << done.size() << R"(, "seconds": )" << computing + reading << R"(, "fma_per_second": )"
            << std::reduce(done.begin(), done.end()) / computing << R"(, "bytes_per_second": )"
            << 4.0 * static_cast<double>(words.size()) / reading << "}\n";
}

}  // namespace
}  // namespace coexec

int main() { coexec::report(); }
#endif
