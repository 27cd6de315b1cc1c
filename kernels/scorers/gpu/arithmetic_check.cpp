#include "kernels/scorers/gpu/arithmetic_check.hpp"

#include <bit>
#include <cmath>
#include <sstream>

#include "kernels/common/float_mode.hpp"
#include "kernels/common/random.hpp"
#include "kernels/distance/distance.hpp"
#include "kernels/scorers/gpu/arithmetic_check.cl.hpp"
#include "kernels/scorers/gpu/scratch.hpp"

namespace coexec {
namespace {

/// The first half of the cases keep every result normal. The second half underflow.
constexpr std::size_t case_count = 4096;
constexpr Range normal_cases{0, case_count / 2};
constexpr Range tiny_cases{case_count / 2, case_count};
/// A job may have left little of a small Options::device_memory.
constexpr std::size_t cases_at_once = 128;
constexpr std::size_t distance_columns = 3;
/// Mesa's llvmpipe ends a work-item's loops after 65,535 turns in all, and says nothing.
constexpr std::uint32_t long_loop = 70'000;

/// A verdict is one of these, or what is wrong.
constexpr const char* sound_verdict = "sound";
constexpr const char* flushing_verdict = "flushes";

template <Real T>
struct Case {
  T a, b, c, square;
};

template <Real T>
struct Result {
  T difference, product, middle, fused, fused_in_vector, distance, root, quotient, narrowed;
};

template <Real T>
std::vector<Case<T>> hard_cases() {
  using Limits = std::numeric_limits<T>;
  const Random random(2);
  std::uint64_t draws = 0;
  const auto between = [&](int least, int most) {
    return least + static_cast<int>(random.below(draws++, most - least + 1));
  };
  const auto any = [&](int least_exponent, int most_exponent) {
    const std::uint64_t bits = random(draws++);
    const T size = std::ldexp(static_cast<T>(bits >> 1 | std::uint64_t{1} << 62),
                              between(least_exponent, most_exponent) - 62);
    return bits % 2 == 0 ? size : -size;
  };
  std::vector<Case<T>> cases;
  for (std::size_t i = 0; i < normal_cases.size(); ++i) {
    Case<T>& made = cases.emplace_back(Case<T>{any(-12, 12), any(-12, 12), any(-12, 12), 0});
    if (i > 0) made.square = std::abs(any(Limits::min_exponent - 1, Limits::max_exponent - 2));
    // What is left is the part of the product that a separate multiplication loses.
    if (i % 3 == 1) made.c = -(made.a * made.b);
    if (i % 3 != 2) continue;
    // The product is a tie, which `c` breaks only if nothing is rounded first, even to more bits.
    const int place = between(2, Limits::digits - 2);
    made.a = 1 + std::ldexp(T{1}, -place);
    made.b = 1 + std::ldexp(T{1}, place - Limits::digits);
    made.c = any(-120, -70);
  }
  const int least = Limits::min_exponent - Limits::digits;
  for (std::size_t i = 0; i < tiny_cases.size(); ++i) {
    // In pairs: about the least normal, and about its root.
    const int divisor = i / 2 % 2 == 0 ? 1 : 2;
    const auto tiny = [&] { return any(least / divisor, (Limits::min_exponent + 4) / divisor); };
    cases.push_back({tiny(), tiny(), tiny(), std::abs(any(least, Limits::min_exponent - 2))});
  }
  return cases;
}

template <Real T>
std::vector<Result<T>> host_results(const std::vector<Case<T>>& cases) {
  std::vector<Result<T>> results;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const auto [a, b, c, square] = cases[i];
    const std::array<T, distance_columns> row{a, b, c};
    const std::array<T, distance_columns> other{cases[i ^ 1].a, cases[i ^ 1].b, cases[i ^ 1].c};
    T distance = 0;
    distance_kernels<T>().all_pairs(Rows<T>{row.data(), 1, row.size()},
                                    {other.data(), 1, other.size()}, &distance);
    results.push_back({a - b, a * b, std::min(a, std::max(b, c)), std::fma(a, b, c),
                       std::fma(a, b, c), distance, std::sqrt(square), a / b,
                       static_cast<float>(a)});
  }
  return results;
}

template <Real T>
std::uint64_t host_total(const std::vector<Case<T>>& cases) {
  using Bits = std::conditional_t<std::same_as<T, float>, std::uint32_t, std::uint64_t>;
  const auto scattered = [](T value) {
    return Uint128{std::bit_cast<Bits>(value) * std::uint64_t{0x9e3779b97f4a7c15}};
  };
  std::uint64_t total = 0;
  for (const Case<T>& each : cases)
    total += static_cast<std::uint64_t>(scattered(each.a) * scattered(each.b) >> 64);
  return total;
}

std::uint64_t host_sequence() {
  std::uint32_t number = 1;
  for (std::uint32_t turn = 0; turn < long_loop; ++turn) number = 5 * number ^ turn;
  return number;
}

Finding same_integer(std::string operation, std::uint64_t device, std::uint64_t host) {
  return {
      std::move(operation), device == host,
      device == host ? "exact" : "gave " + std::to_string(device) + " for " + std::to_string(host)};
}

Tuning check_tuning(const DeviceInfo& device, bool doubles) {
  // Enough for atomics to collide. Older rusticl allows a kernel no more than a subgroup.
  const std::size_t group = std::bit_floor(std::min<std::size_t>(device.largest_group, 4));
  // In float32, the distance is the one that needs no denormals.
  return {.build_options = "-w" + define("DOUBLE", doubles) + define("DIMS", distance_columns) +
                           define("DENORMALS", doubles) + define("WEIGHTED", 0) +
                           define("GROUP", group) + define("LOCAL_WORDS", 1) +
                           define("ATOMICS64", device.atomics64),
          .group_size = group,
          .source = arithmetic_check_cl::source};
}

std::string question_for(const DeviceInfo& device, bool doubles) {
  return check_tuning(device, doubles).build_options + arithmetic_check_cl::source;
}

/// Both sides' results.
template <Real T>
struct Comparison {
  using Member = T Result<T>::*;

  /// Each must be within `relative` of the host's, or within `absolute`.
  Finding of(std::string operation, std::initializer_list<Member> members, Range cases,
             double relative = 0, double absolute = 0) const {
    std::ostringstream detail;
    double largest = 0;
    for (const Member member : members) {
      for (std::size_t i = cases.begin; i < cases.end; ++i) {
        const double right = host[i].*member;
        const double error = std::abs(device[i].*member - right);
        if (error <= absolute) continue;
        largest = std::max(largest, error / std::abs(right));
        if (error <= relative * std::abs(right)) continue;
        detail << std::hexfloat << "gave " << device[i].*member << " for " << right;
        return {std::move(operation), false, detail.str()};
      }
    }
    detail.precision(2);
    detail << "errs by up to " << largest << ", where " << relative << " is allowed";
    return {std::move(operation), true, largest > 0 ? detail.str() : "exact"};
  }

  std::vector<Result<T>> host;
  std::vector<Result<T>> device;
};

template <Real T>
std::vector<Finding> check_operations(const KernelLauncher& launcher, const DeviceInfo& device) {
  constexpr bool doubles = std::same_as<T, double>;
  const std::vector<Case<T>> cases = hard_cases<T>();
  Comparison<T> both{host_results(cases), std::vector<Result<T>>(case_count)};
  std::array<std::uint64_t, 2> totals{};
  _cl_mem* sum = upload(launcher, 0, totals);
  const Tuning tuning = check_tuning(device, doubles);
  for (std::size_t first = 0; first < case_count; first += cases_at_once) {
    const std::span some = std::span(both.device).subspan(first, cases_at_once);
    _cl_mem* results = upload(launcher, 1, some);
    _cl_mem* operands = upload(launcher, 2, std::span(cases).subspan(first, cases_at_once));
    const bool last = first + cases_at_once == case_count;
    launcher.run(arithmetic_check_cl::Operate{.operands = operands,
                                              .count = std::uint32_t{cases_at_once},
                                              .results = results,
                                              .turns = last ? long_loop : 0,
                                              .totals = sum},
                 tuning, cases_at_once / 4);
    download(launcher, results, some);
  }
  download(launcher, sum, totals);
  for (std::size_t index = 0; index < 3; ++index) launcher->scratch(index, 0);

  // The bounds allow the errors that OpenCL does in float32, in both precisions.
  constexpr double epsilon = std::numeric_limits<float>::epsilon();
  using R = Result<T>;
  std::vector<Finding> found{
      both.of("subtraction and multiplication", {&R::difference, &R::product}, normal_cases),
      both.of("fmin and fmax", {&R::middle}, normal_cases),
      both.of("fma", {&R::fused, &R::fused_in_vector}, normal_cases),
      both.of("distance", {&R::distance}, normal_cases),
      both.of("sqrt", {&R::root}, normal_cases, 3 * epsilon),
      both.of("division", {&R::quotient}, normal_cases, 2.5 * epsilon),
      both.of("rounding to float32", {&R::narrowed}, normal_cases),
      same_integer("64-bit products and atomic sums", totals[0], host_total(cases)),
      same_integer("a long loop", totals[1], host_sequence())};

  Finding denormals = both.of(
      "denormals", {&R::difference, &R::product, &R::middle, &R::fused, &R::fused_in_vector},
      tiny_cases);
  const bool flushes = !denormals.sound;
  if (flushes && !doubles) {
    denormals = both.of("denormals", {&R::distance}, tiny_cases);
    if (denormals.sound) denormals.detail = "flushed; the distance that avoids them is exact";
  }
  const Finding tiny_roots = both.of("denormals", {&R::root}, tiny_cases, 0,
                                     std::sqrt(double{std::numeric_limits<T>::min()}));
  found.push_back(tiny_roots.sound ? denormals : tiny_roots);

  const auto wrong = std::ranges::find(found, false, &Finding::sound);
  launcher->remember(question_for(device, doubles), wrong != found.end()
                                                        ? wrong->operation + " " + wrong->detail
                                                    : flushes ? flushing_verdict
                                                              : sound_verdict);
  return found;
}

}  // namespace

std::vector<Finding> check_arithmetic(const KernelLauncher& launcher, const DeviceInfo& device,
                                      bool doubles) {
  const StandardFloatMode mode;
  return doubles ? check_operations<double>(launcher, device)
                 : check_operations<float>(launcher, device);
}

DeviceInfo trusted(const KernelLauncher& launcher, DeviceInfo device, bool doubles) {
  if (doubles && !device.doubles) throw Unfit("it has no float64 arithmetic");
  const std::string precision = doubles ? "float64" : "float32";
  const std::string question = question_for(device, doubles);
  std::optional<std::string> verdict = launcher->recall(question);
  if (!verdict) {
    launcher->inform("checks its " + precision + " arithmetic");
    check_arithmetic(launcher, device, doubles);
    verdict = launcher->recall(question);
  }
  if (verdict == flushing_verdict) {
    device.denormals = false;
  } else if (verdict != sound_verdict) {
    throw Unfit("its " + precision + " arithmetic is wrong: " + verdict.value_or("") +
                ". `coexec devices --check` checks it again.");
  }
  return device;
}

}  // namespace coexec
