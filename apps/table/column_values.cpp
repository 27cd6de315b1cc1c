#include "apps/table/column_values.hpp"

#include <atomic>
#include <charconv>

#include "apps/table/binary.hpp"
#include "apps/table/columns.hpp"
#include "apps/table/read.hpp"
#include "apps/table/text_fields.hpp"

namespace coexec::table {
namespace {

void require_series(const Table& table) {
  if (table.columns.size() == 1 || table.file_rows == 1) return;
  throw Error(table.name + " has " + std::to_string(table.columns.size()) +
              " columns of numbers: " + list_columns(table.columns) +
              ". Choose one with --columns.");
}

template <class T>
Series holding(Table table, const SharedArray<T>& values) {
  table.values.reset();
  return {std::move(table), std::span<const T>(values), std::make_shared<SharedArray<T>>(values)};
}

template <class T>
Series binary_integers(const Runtime& runtime, const Source& source, const BinaryLayout& layout,
                       Table table) {
  const std::size_t dims = table.columns.size();
  const std::size_t bytes = layout.element.bytes;
  const char* first = &source.bytes[layout.offset];
  if (bytes == sizeof(T) && !layout.element.swapped && layout.row_step == bytes &&
      layout.columns == 1 && reinterpret_cast<std::uintptr_t>(first) % bytes == 0) {
    return {std::move(table), std::span(reinterpret_cast<const T*>(first), layout.rows),
            source.owner};
  }
  const SharedArray<T> values = runtime.allocate<T>(layout.rows * dims);
  const std::size_t chunk = std::min<std::size_t>(65536, step_of(layout.row_step / dims + 1));
  runtime.for_each(values.size(), chunk, [&, element = layout.element](Range some) {
    for (std::size_t at = some.begin; at < some.end; ++at) {
      // In the high bytes, so that a shift extends the sign.
      std::array<char, sizeof(T)> raw{};
      const std::span stored = std::span(raw).last(element.bytes);
      std::memcpy(stored.data(),
                  first + at / dims * layout.row_step +
                      (table.columns[at % dims].number - 1) * layout.column_step,
                  stored.size());
      if (element.swapped) std::ranges::reverse(stored);
      values[at] = std::bit_cast<T>(raw) >> 8 * (sizeof(T) - element.bytes);
    }
  });
  return holding(std::move(table), values);
}

/// None unless every field is an integer that T holds. `overflowed` then says whether that is why.
template <class T>
std::optional<Series> text_integers(const Runtime& runtime, const Table& table, bool& overflowed) {
  const std::size_t dims = table.columns.size();
  const SharedArray<T> values = runtime.allocate<T>(table.rows * dims);
  std::atomic<bool> real = false;
  std::atomic<bool> large = false;
  const auto take = [&](std::size_t row, std::span<const std::string_view> fields) {
    for (std::size_t j = 0; j < dims && !real; ++j) {
      std::string_view field = fields[table.columns[j].number - 1];
      if (field.starts_with('+')) field.remove_prefix(1);
      if (field.find_first_not_of("-0123456789") != std::string_view::npos || field == "-0")
        real = true;
      if (std::from_chars(field.begin(), field.end(), values[row * dims + j]).ec != std::errc())
        large = true;
    }
  };
  runtime.for_each(table.text->pieces.size(), 1,
                   [&](Range one) { for_fields(runtime, table, one.begin, take); });
  overflowed = large && !real;
  if (real || large) return std::nullopt;
  return holding(table, values);
}

}  // namespace

Series series_of(const Table& table) {
  require_series(table);
  Series series{table, {}, table.values};
  table.visit([&](auto rows) { series.values = rows.values(); });
  return series;
}

Series read_series(const Runtime& runtime, const std::string& path, ReadOptions options) {
  const Source source = open_source(path, &runtime);
  const std::optional<BinaryLayout> layout = binary_layout(source);
  if (layout && layout->element.kind != 'f') {
    const std::vector<std::string> names(layout->columns);
    const Table table{
        .name = source.name,
        .rows = layout->rows,
        .columns = describe_columns(names, requested_columns(source.name, names, options).picks),
        .file_rows = layout->rows,
        .file_columns = layout->columns};
    require_series(table);
    options.announce(table.rows, table.columns.size(), false);
    const bool wide = layout->element.bytes == 8;
    return (layout->element.kind == 'i'
                ? (wide ? binary_integers<std::int64_t> : binary_integers<std::int32_t>)
                : (wide ? binary_integers<std::uint64_t> : binary_integers<std::uint32_t>))(
        runtime, source, *layout, table);
  }
  // Narrowing would change the values, and might change their order.
  if (!layout && options.precision == Precision::automatic) options.precision = Precision::f64;
  options.non_finite = true;
  Series series = series_of(read(runtime, source, options));
  if (layout) return series;
  bool overflowed = false;
  if (auto whole = text_integers<std::int64_t>(runtime, series.table, overflowed)) return *whole;
  if (!overflowed) return series;
  if (auto whole = text_integers<std::uint64_t>(runtime, series.table, overflowed)) return *whole;
  throw Error(source.name + " has integers that do not fit 64 bits");
}

}  // namespace coexec::table
