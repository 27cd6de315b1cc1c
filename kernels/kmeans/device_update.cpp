#include "kernels/kmeans/device_update.hpp"

#include <utility>

#include "kernels/common/float_mode.hpp"
#include "kernels/kmeans/assign.cl.hpp"
#include "kernels/scorers/gpu/scratch.hpp"

namespace coexec {
namespace {

/// As in update.cl.
constexpr std::size_t report_head = 2;
int movement_unit(bool doubles) { return doubles ? -1088 : -384; }

constexpr int check_bits = 40;
constexpr std::size_t check_limbs = 3;

template <Real T>
struct HardSums {
  explicit HardSums(std::size_t dims)
      : k(std::max<std::size_t>(1, 1024 / dims)), stride(check_limbs * dims + 1), sums(k * stride) {
    using Limits = std::numeric_limits<T>;
    for (std::size_t j = 0; j < dims; ++j)
      units.push_back((j % 3 == 2 ? Limits::min_exponent : 0) - Limits::digits - 1);
    units.push_back(0);
    for (std::size_t c = 0; c < k; ++c) {
      const Random random = Random(1).step(c);
      const auto rows = static_cast<Word>(1 + (random(0) >> (34 + c % 30)));
      sums[(c + 1) * stride - 1] = rows;
      for (std::size_t j = 0; j < dims; ++j) add_column(c, j, rows, random.step(j));
    }
  }

  /// Its mean has one digit more than T, or a few fewer, and is then moved by the least amount.
  void add_column(std::size_t c, std::size_t j, Word rows, Random random) {
    const std::uint64_t digits = std::numeric_limits<T>::digits + 1 - random.below(0, 4);
    Int128 sum = Int128{random(1) >> (64 - digits)} * rows + Int128{random.below(2, 3)} - 1;
    if (random(3) % 2 == 0) sum = -sum;
    ExactSum exact;
    for (std::size_t limb = 0; limb < check_limbs; ++limb, sum >>= check_bits) {
      const auto word =
          static_cast<Word>(limb + 1 < check_limbs ? sum & ((Word{1} << check_bits) - 1) : sum);
      sums[c * stride + limb * (units.size() - 1) + j] = word;
      exact.add_scaled(word, units[j] + check_bits * static_cast<int>(limb));
    }
    after.push_back(exact.over<T>(ExactSum(static_cast<double>(rows))));
    const auto other = static_cast<T>(static_cast<std::int32_t>(random(4)));
    before.push_back(std::ldexp(other, -31 - static_cast<int>(random.below(5, 70))));
    const double step = static_cast<double>(after.back()) - before.back();
    movement.add(step * step);
  }

  std::size_t k;
  std::size_t stride;
  std::vector<Word> sums;
  std::vector<std::int32_t> units;
  std::vector<T> before;
  std::vector<T> after;
  ExactSum movement;
};

template <Real T>
bool check_update(const KernelLauncher& launcher, std::size_t dims, const Tuning& tuning,
                  std::size_t first_scratch) {
  constexpr bool doubles = std::same_as<T, double>;
  const HardSums<T> hard(dims);
  std::vector<T> moved(hard.after.size());
  std::vector<Word> report(UpdateReport::words(doubles));
  const auto rows_at = static_cast<std::uint32_t>(hard.stride - 1);
  const assign_cl::MoveCentroids kernel{
      .sums = upload(launcher, first_scratch, hard.sums),
      .k = static_cast<std::uint32_t>(hard.k),
      .bits = std::uint32_t{check_bits},
      .weight_at = rows_at,
      .rows_at = rows_at,
      .units = upload(launcher, first_scratch + 1, hard.units),
      .cosine = 0,
      .centroids = upload(launcher, first_scratch + 2, hard.before),
      .moved = upload(launcher, first_scratch + 3, moved),
      .steps = launcher->scratch(first_scratch + 4, hard.k * sizeof(T)),
      .report = upload(launcher, first_scratch + 5, report)};
  launcher.run(kernel, tuning, hard.k * tuning.group_size);
  download(launcher, launcher.value(kernel.moved), moved);
  download(launcher, launcher.value(kernel.report), report);
  for (std::size_t index = 0; index < update_check_scratch_used; ++index)
    launcher->scratch(first_scratch + index, 0);

  ExactSum error = UpdateReport(report, doubles).movement;
  error -= hard.movement;
  return error.sign() == 0 &&
         std::ranges::equal(std::as_bytes(std::span(moved)), std::as_bytes(std::span(hard.after)));
}

}  // namespace

std::size_t UpdateReport::words(bool doubles) { return report_head + (doubles ? 68 : 22); }

UpdateReport::UpdateReport(std::span<const Word> words, bool doubles)
    : left_to_host(words[0] != 0), any_moved(words[1] != 0) {
  for (int unit = movement_unit(doubles); const Word word : words.subspan(report_head))
    movement.add_scaled(word, std::exchange(unit, unit + 32));
}

// A word is below 2^62, and each square adds under 2^32 to one of the movement's.
bool device_can_update(const SumLayout& layout, std::size_t k) {
  const std::size_t limbs = std::max(layout.limbs, layout.weight_limbs);
  return (limbs - 1) * layout.bits + 63 <= 253 && k * layout.dims < std::size_t{1} << 31;
}

bool updates_exactly(const KernelLauncher& launcher, const ProgramShape& shape,
                     const Tuning& tuning, std::size_t first_scratch) {
  const std::string question = "update " + tuning.build_options + assign_cl::source;
  if (launcher->recall(question)) return true;
  launcher->inform("checks its update of the centroids");
  const StandardFloatMode mode;
  const bool exact = shape.doubles
                         ? check_update<double>(launcher, shape.dims, tuning, first_scratch)
                         : check_update<float>(launcher, shape.dims, tuning, first_scratch);
  if (exact) launcher->remember(question, "exact");
  return exact;
}

}  // namespace coexec
