#include "kernels/scorers/gpu/scorer.hpp"

#include <bit>

#include "kernels/scorers/gpu/clblast.hpp"
#include "kernels/scorers/gpu/scorer.cl.hpp"
#include "kernels/scorers/gpu/scratch.hpp"

namespace coexec {
namespace {

enum Scratch : std::size_t {
  panel_scratch,
  terms_scratch,
  packed_scratch,
  products_scratch,
  wrong_scratch,
  copy_scratch
};

/// As in narrow.cl.
std::size_t padded(std::size_t count) { return (count + 127) / 128 * 128; }

struct Product {
  std::size_t rows = 0;
  _cl_mem* packed = nullptr;
  _cl_mem* products = nullptr;
};

/// With enough rows to fill a GPU, or as many as there is room for.
Product reserve_product(const KernelLauncher& launcher, std::size_t dims, std::size_t base_rows) {
  constexpr std::size_t most_values = std::size_t{16} << 20;
  constexpr std::size_t fewest_rows = 64;
  for (std::size_t rows = std::bit_floor(std::max(fewest_rows, most_values / (dims + base_rows)));;
       rows /= 2) {
    try {
      return {rows, launcher->scratch(packed_scratch, rows * dims * sizeof(float)),
              launcher->scratch(products_scratch, rows * base_rows * sizeof(float))};
    } catch (const Unfit&) {
      if (rows == fewest_rows) throw;
      launcher->scratch(packed_scratch, 0);
    }
  }
}

/// Of the `panel` and these rows, and checked before anything uses it.
void make_product(const KernelLauncher& launcher, const Scorer& scorer, const Operands& in,
                  _cl_mem* panel, Range rows, const Product& product) {
  const std::size_t dims = scorer.shape().dims;
  std::array<std::uint32_t, 1> wrong{};
  _cl_mem* count = launcher->scratch(wrong_scratch, sizeof wrong);
  launcher.run(scorer_cl::PackRows{.rows = in.rows,
                                   .begin = static_cast<std::uint32_t>(rows.begin),
                                   .end = static_cast<std::uint32_t>(rows.end),
                                   .frame = in.frame,
                                   .packed = product.packed,
                                   .wrong = count},
               scorer.tuning(), rows.size() * dims);
  multiply(launcher, {panel, in.count}, {product.packed, rows.size()}, dims, product.products);
  launcher.run(scorer_cl::CheckProducts{.packed = product.packed,
                                        .rows = static_cast<std::uint32_t>(rows.size()),
                                        .panel = panel,
                                        .base_count = in.count,
                                        .products = product.products,
                                        .wrong = count},
               scorer.tuning(), std::max<std::size_t>(rows.size(), in.count));
  download(launcher, count, wrong);
  if (wrong[0] > 0) {
    throw Unfit("its product of " + std::to_string(in.count) + " by " +
                std::to_string(rows.size()) + " rows was wrong");
  }
}

}  // namespace

Scorer::Scorer(const ProgramShape& shape, const DeviceInfo& device, ScorerKind kind)
    : shape_(shape), kind_(kind), tuning_(shape.tuning(device, kind)) {
  if (kind == ScorerKind::tensor) copy_.emplace(shape.tiles(device), tuning_, device, copy_scratch);
}

void Scorer::run(const KernelLauncher& launcher, const Operands& in, const Calls& calls,
                 Range& rows) {
  const std::size_t most = std::max<std::size_t>(shape_.base_rows, least_base_rows);
  _cl_mem* panel = nullptr;
  _cl_mem* terms = nullptr;
  if (is_filter(kind_)) {
    const std::size_t row_bytes = copy_ ? copy_->row_bytes() : shape_.dims * sizeof(float);
    panel = launcher->scratch(panel_scratch, padded(most) * row_bytes);
    terms = launcher->scratch(terms_scratch, 4 * padded(most) * sizeof(float));
  }
  Product product{rows.size()};
  const bool narrows = copy_ && in.scored;
  if (narrows) {
    copy_->pack_base(launcher, in, padded(in.count), panel, terms);
    product.rows = copy_->reserve(launcher, in, rows.size());
  } else if (kind_ == ScorerKind::clblast) {
    launcher.run(scorer_cl::PackBase{.base = in.base,
                                     .skip = in.skip,
                                     .count = in.count,
                                     .frame = in.frame,
                                     .panel = panel,
                                     .terms = terms},
                 tuning_, padded(in.count));
    product = reserve_product(launcher, shape_.dims, most);
  }
  const std::vector<KernelCall> steps = calls(kind_, product.rows);

  // Once even with no rows, which builds the kernels.
  do {
    const auto begin = static_cast<std::uint32_t>(rows.begin);
    const auto end = static_cast<std::uint32_t>(std::min(rows.end, rows.begin + product.rows));
    const NarrowRows narrow = narrows ? copy_->rows(launcher, in, {begin, end}) : NarrowRows();
    if (kind_ == ScorerKind::clblast && begin < end)
      make_product(launcher, *this, in, panel, {begin, end}, product);
    const std::vector<Argument> shared =
        launcher
            .bind(scorer_cl::ScorerParameters{.rows = in.rows,
                                              .begin = begin,
                                              .end = end,
                                              .base = in.base,
                                              .skip = in.skip,
                                              .base_count = in.count,
                                              .frame = in.frame,
                                              .panel = panel,
                                              .terms = terms,
                                              .products = product.products,
                                              .copy = narrow.words,
                                              .copy_terms = narrow.terms,
                                              .copy_at = narrow.at})
            .arguments;
    const std::size_t tile = tuning_.group_size * tuning_.items_per_work_item;
    const std::size_t items = (end - begin + tile - 1) / tile * tile * in.slices;
    for (const KernelCall& call : steps) {
      std::vector<Argument> arguments = shared;
      arguments.insert(arguments.end(), call.arguments.begin(), call.arguments.end());
      launcher->run(call.name, tuning_,
                    static_cast<std::size_t>(call.work_items_a_row * static_cast<double>(items)),
                    arguments);
    }
    rows.begin = end;
  } while (!rows.empty());
}

}  // namespace coexec
