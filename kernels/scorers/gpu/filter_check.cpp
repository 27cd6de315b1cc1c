#include "kernels/scorers/gpu/filter_check.hpp"

#include "kernels/common/float_mode.hpp"
#include "kernels/common/random.hpp"
#include "kernels/distance/distance.hpp"
#include "kernels/scorers/gpu/frame.hpp"
#include "kernels/scorers/gpu/scorer.cl.hpp"
#include "kernels/scorers/gpu/scratch.hpp"

namespace coexec {
namespace {

constexpr std::size_t check_rows = 192;

/// Enough for many blocks, and for no more than 4 MiB of float32.
std::uint32_t base_rows_to_check(const ProgramShape& shape) {
  const std::size_t most = std::min<std::size_t>(1024, (std::size_t{1} << 20) / shape.dims);
  return std::max<std::uint32_t>(Scorer::least_base_rows, std::min(shape.base_rows, most));
}

/// The base rows, and then rows that lie between two base rows, from exactly halfway to well to one
/// side.
template <Real T>
std::vector<T> near_ties(std::size_t check_base, std::size_t dims) {
  const Random random(1);
  std::vector<T> values;
  for (std::size_t at = 0; at < check_base * dims; ++at) {
    values.push_back(100 + static_cast<T>(random(at) >> 44) * T(0x1p-20));
  }
  for (std::size_t row = 0; row < check_rows; ++row) {
    const std::size_t from = random.step(0).below(row, check_base) * dims;
    const std::size_t to = random.step(1).below(row, check_base) * dims;
    const T way = T(0.5) + std::ldexp(T{1}, -1 - static_cast<int>(row % 24));
    for (std::size_t j = 0; j < dims; ++j) {
      values.push_back(values[from + j] + way * (values[to + j] - values[from + j]));
    }
  }
  return values;
}

template <Real T>
bool check_as(const KernelLauncher& launcher, Scorer& filter) {
  const std::uint32_t check_base = base_rows_to_check(filter.shape());
  const std::vector<T> values = near_ties<T>(check_base, filter.shape().dims);
  const Rows<T> all{values.data(), check_base + check_rows, filter.shape().dims};
  const Rows<T> base = all.slice({0, check_base});
  const Rows<T> rows = all.slice({check_base, all.count});
  Extent<T> extent(all.dims);
  extent.include(all);
  const std::vector<T> frame = make_frame(all, extent);

  std::vector<float> bounds(2 * rows.count * base.count, NAN);
  _cl_mem* out = upload(launcher, Scorer::scratch_used, bounds);
  Range to_score{0, rows.count};
  filter.run(launcher,
             {.rows = upload(launcher, Scorer::scratch_used + 1, rows.values()),
              .base = upload(launcher, Scorer::scratch_used + 2, base.values()),
              .frame = upload(launcher, Scorer::scratch_used + 3, frame),
              .count = check_base},
             only(launcher.bind(scorer_cl::BoundPairs{.bounds = out})), to_score);
  download(launcher, out, bounds);

  std::vector<T> distances(rows.count * base.count);
  distance_kernels<T>().all_pairs(base, rows, distances.data());
  for (std::size_t pair = 0; pair < distances.size(); ++pair) {
    const double scaled = std::sqrt(double{distances[pair]}) * frame[all.dims];
    if (!(bounds[2 * pair] <= scaled && scaled <= bounds[2 * pair + 1] &&
          std::isfinite(bounds[2 * pair + 1])))
      return false;
  }
  return true;
}

}  // namespace

bool keeps_its_bound(const KernelLauncher& launcher, Scorer& filter) {
  // CLBlast may have been replaced since an earlier run, and has to be built in any case.
  const bool lasting = filter.kind() != ScorerKind::clblast;
  const std::string question = std::to_string(base_rows_to_check(filter.shape())) + ' ' +
                               filter.tuning().build_options + scorer_cl::source;
  if (lasting && launcher->recall(question)) return true;
  launcher->inform(std::string("builds and checks ") + filter.name());
  const StandardFloatMode mode;
  const bool kept = filter.shape().doubles ? check_as<double>(launcher, filter)
                                           : check_as<float>(launcher, filter);
  if (lasting && kept) launcher->remember(question, "keeps its bound");
  return kept;
}

}  // namespace coexec
