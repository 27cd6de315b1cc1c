#include "apps/table/scaling.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "apps/common/moments.hpp"
#include "apps/common/paging.hpp"
#include "apps/table/columns.hpp"

namespace coexec::table {
namespace {

/// The largest deviation that rounding alone explains, in values of this size. In float64 that
/// includes a spreadsheet's 15 digits. Whole numbers that the type holds have none.
double rounding_noise(double size, Precision precision) {
  const bool narrow = precision == Precision::f32;
  const double noise = size * (narrow ? 0x1p-22 : 0x1p-46);
  return size <= (narrow ? 0x1p24 : 0x1p53) ? std::min(noise, 0x1p-10) : noise;
}

}  // namespace

void require_finite(const Table& table, Range some) {
  table.visit_stored([&]<class T>(StoredRows<T> all) {
    all.slice(some).for_blocks([&](Rows<T> rows, std::size_t first) {
      const std::span values = rows.values();
      const auto bad = std::ranges::find_if_not(values, [](auto x) { return std::isfinite(x); });
      if (bad == values.end()) return;
      const auto at = static_cast<std::size_t>(bad - values.begin());
      throw Error(table.locate(some.begin + first + at / rows.dims, at % rows.dims) +
                  (std::isnan(*bad) ? ": NaN is not a number. Use --drop-missing to skip such rows."
                                    : ": infinity is not a finite number."));
    });
  });
}

Scaling Scaling::of(const Runtime& runtime, const Table& table, const Collective& ranks) {
  in_steps(runtime, table.rows, step_of(table.columns.size() * sizeof(double)),
           [&](Range some) { require_finite(table, some); });
  Moments found = table.visit_stored([&](auto rows) { return moments(runtime, rows, ranks); });
  Scaling scaling{{std::move(found.means)}};
  const ExactSum count(static_cast<double>(ranks.place(table.rows).all));
  std::vector<Column> noisy;
  for (const ExactSum& squares : found.squares) {
    if (squares.rounded() >= std::numeric_limits<double>::max()) {
      throw Error(
          table.locate({}, scaling.scales.size()) +
          ": its values are so far apart that their variance overflows float64. Rescale it.");
    }
    const double deviation = std::sqrt(squares.over<double>(count));
    const double mean = std::abs(scaling.means[scaling.scales.size()]);
    const bool noise = deviation > 0 && deviation <= rounding_noise(mean, table.precision);
    if (noise) noisy.push_back(table.columns[scaling.scales.size()]);
    scaling.scales.push_back(noise ? std::max(1.0, mean) : deviation > 0 ? deviation : 1);
  }
  if (!noisy.empty()) {
    runtime.log(Severity::notice, table.name + ": took column" + (noisy.size() > 1 ? "s " : " ") +
                                      list_columns(noisy) +
                                      " as constant, since the spread is only rounding noise");
  }
  return scaling;
}

void Scaling::apply(const Runtime& runtime, Table& table) const {
  if (table.storage != Storage::native) {
    table.standardised = std::make_shared<Standardisation>(*this);
    return;
  }
  table.visit([&]<class T>(Rows<T> rows) {
    const std::shared_ptr<T> scaled = allocate_values<T>(runtime, rows.count, rows.dims);
    runtime.for_each(rows.count, (std::size_t{1} << 16) / rows.dims, [&](Range chunk) {
      for (std::size_t row = chunk.begin; row < chunk.end; ++row) {
        T* out = scaled.get() + row * rows.dims;
        for (std::size_t j = 0; j < rows.dims; ++j) {
          out[j] = static_cast<T>((rows[row][j] - means[j]) / scales[j]);
        }
      }
    });
    table.values = scaled;
  });
}

void note_dominant_column(const Runtime& runtime, const Table& table) {
  constexpr double nearly_all = 0.95;
  const std::size_t dims = table.columns.size();
  if (dims < 2) return;
  // In a few runs, since each place that is touched maps many pages of a large file.
  constexpr std::size_t runs = 32;
  const std::size_t step = (table.rows + runs - 1) / runs;
  const std::size_t length = std::min(step, 2 + 2048 / dims);
  std::vector<double> means(dims);
  std::vector<double> spreads(dims);
  table.visit_stored([&]<class T>(StoredRows<T> rows) {
    double seen = 0;
    std::vector<T> values(dims);
    for (std::size_t row = 0; row < rows.count;
         row += row % step + 1 < length ? 1 : step - row % step) {
      if (row % step == 0) tend(runtime);
      ++seen;
      rows.copy_row(row, values.data());
      for (std::size_t j = 0; j < dims; ++j) {
        const double surprise = values[j] - means[j];
        means[j] += surprise / seen;
        spreads[j] += surprise * (values[j] - means[j]);
      }
    }
  });
  const auto widest = std::ranges::max_element(spreads);
  const double share = *widest / std::reduce(spreads.begin(), spreads.end());
  const bool others_vary = std::ranges::count(spreads, 0.0) + 1 < static_cast<std::ptrdiff_t>(dims);
  if (!(share >= nearly_all) || !others_vary) return;
  runtime.log(Severity::notice,
              "column " + table.columns[widest - spreads.begin()].label() + " has about " +
                  std::to_string(std::min(99, static_cast<int>(100 * share))) +
                  "% of the variance, so it all but decides the result. --standardize gives the "
                  "columns equal weight.");
}

}  // namespace coexec::table
