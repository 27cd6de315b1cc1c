#include "apps/table/binary.hpp"

#include <bit>

#include "apps/table/columns.hpp"
#include "apps/table/dropping.hpp"

namespace coexec::table {
namespace {

/// IEEE binary16.
struct Half {
  explicit operator double() const {
    // Its exponent and fraction, read as a float32's, are 2^112 too small.
    const std::uint32_t moved = (bits & 0x8000U) << 16 | (bits & 0x7fffU) << 13;
    if ((bits & 0x7c00) == 0x7c00) return std::bit_cast<float>(moved | 0x7f800000);
    return static_cast<double>(std::bit_cast<float>(moved)) * 0x1p112;
  }

  std::uint16_t bits;
};

template <class Stored>
void widen_as(const char* from, std::size_t step, bool swapped, std::span<double> to) {
  for (double& value : to) {
    std::array<char, sizeof(Stored)> bytes{};
    std::memcpy(bytes.data(), from, bytes.size());
    if (swapped) std::ranges::reverse(bytes);
    value = static_cast<double>(std::bit_cast<Stored>(bytes));
    from += step;
  }
}

auto widener(Element element) {
  const auto size = static_cast<std::size_t>(std::countr_zero(element.bytes));
  if (element.kind == 'f') {
    return std::array{widen_as<Half>, widen_as<float>, widen_as<double>, widen_as<long double>}.at(
        size - 1);
  }
  if (element.kind == 'i') {
    return std::array{widen_as<std::int8_t>, widen_as<std::int16_t>, widen_as<std::int32_t>,
                      widen_as<std::int64_t>}
        .at(size);
  }
  return std::array{widen_as<std::uint8_t>, widen_as<std::uint16_t>, widen_as<std::uint32_t>,
                    widen_as<std::uint64_t>}
      .at(size);
}

/// In Fortran order each column of some rows is on other pages, which cannot all be mapped at once.
std::string copy_columns(const Source& source, const BinaryLayout& layout, Range rows) {
  std::string copy;
  copy.reserve(rows.size() * layout.row_step * layout.columns);
  const std::size_t columns_in_step = step_of(layout.column_step);
  for (std::size_t j = 0; j < layout.columns; ++j) {
    copy +=
        source.bytes.substr(layout.offset + j * layout.column_step + rows.begin * layout.row_step,
                            rows.size() * layout.row_step);
    if (j % columns_in_step == 0) source.tend();
  }
  return copy;
}

/// Converts a chunk of rows at a time. Returns what each column would lose as float32.
template <Real T>
std::vector<Narrowing> convert(const Runtime& runtime, const Source& source,
                               const BinaryLayout& layout, const Picks& picks, bool drop_missing,
                               Table& table) {
  const std::size_t dims = picks.size();
  const std::shared_ptr<T> values = allocate_values<T>(runtime, layout.rows, dims);
  const auto missing = runtime.allocate<std::uint8_t>(drop_missing ? layout.rows : 0);
  std::vector<std::vector<Narrowing>> parts(runtime.workers());
  const auto widen = widener(layout.element);
  const bool may_lose = std::same_as<T, float> && layout.element.bytes > 2;
  const bool far_apart =
      layout.column_step > layout.row_step && beyond_room(runtime, source.bytes.size());
  const std::size_t chunk =
      far_apart ? step_of(layout.columns * std::max(layout.element.bytes, sizeof(T)))
                : std::max<std::size_t>(1, (std::size_t{1} << 16) / layout.columns);
  runtime.for_each(layout.rows, chunk, [&](const Chunk& rows) {
    std::vector<double> row_values(layout.columns);
    std::vector<Narrowing>& narrowing = parts[rows.worker];
    narrowing.resize(dims);
    const std::string copy = far_apart ? copy_columns(source, layout, rows) : std::string();
    const char* first =
        far_apart ? copy.data() : &source.bytes[layout.offset + rows.begin * layout.row_step];
    const std::size_t column_step = far_apart ? rows.size() * layout.row_step : layout.column_step;
    for (std::size_t row = rows.begin; row < rows.end; ++row) {
      widen(first + (row - rows.begin) * layout.row_step, column_step, layout.element.swapped,
            row_values);
      T* out = values.get() + row * dims;
      for (std::size_t j = 0; j < dims; ++j) out[j] = static_cast<T>(row_values[picks[j]]);
      if (drop_missing) {
        missing[row] = std::any_of(out, out + dims, [](T x) { return std::isnan(x); }) ? 1 : 0;
        if (missing[row] != 0) continue;
      }
      for (std::size_t j = 0; may_lose && j < dims; ++j) {
        if (std::isfinite(row_values[picks[j]])) narrowing[j].include(row_values[picks[j]]);
      }
    }
  });
  take_values<T>(runtime, table, values, missing);

  std::vector<Narrowing> columns(dims);
  for (const auto& part : parts) {
    for (std::size_t j = 0; j < part.size(); ++j) columns[j].include(part[j]);
  }
  return columns;
}

}  // namespace

Table read_binary(const Runtime& runtime, const Source& source, BinaryLayout layout,
                  const ReadOptions& options) {
  const Range own = part_of(layout.rows, *options.ranks);
  layout.offset += own.begin * layout.row_step;
  layout.rows = own.size();
  const std::vector<std::string> names(layout.columns);
  const Request request = requested_columns(source.name, names, options);
  const Picks& picks = request.picks;
  const Element element = layout.element;
  Precision asked = options.precision;
  if (asked == Precision::automatic && element.kind == 'f') {
    asked = element.bytes > sizeof(float) ? Precision::f64 : Precision::f32;
  }
  options.announce(layout.rows, picks.size(), asked == Precision::f32);
  Table table{.name = source.name,
              .rows = layout.rows,
              .columns = describe_columns(names, picks),
              .precision = asked,
              .file_rows = layout.rows,
              .file_columns = layout.columns,
              .label_column = request.label,
              .first_file_row = own.begin};

  const char* first = source.bytes.data() + layout.offset;
  const bool as_stored =
      element.kind == 'f' && !element.swapped && element.bytes == (asked == Precision::f32 ? 4 : 8);
  if (as_stored && picks.size() == layout.columns && std::ranges::is_sorted(picks) &&
      layout.row_step == layout.columns * element.bytes && layout.column_step == element.bytes &&
      reinterpret_cast<std::uintptr_t>(first) % element.bytes == 0 && !options.drop_missing) {
    table.values = {source.owner, first};
    return table;
  }

  if (asked != Precision::f64) {
    std::vector<Narrowing> columns =
        convert<float>(runtime, source, layout, picks, options.drop_missing, table);
    options.ranks->combine(columns);
    table.precision = settle_precision(table, columns, asked);
    if (asked == Precision::automatic) table.narrowing = std::move(columns);
  }
  if (table.precision == Precision::f64) {
    table.values.reset();
    table.kept = {};
    convert<double>(runtime, source, layout, picks, options.drop_missing, table);
  }
  return table;
}

}  // namespace coexec::table
