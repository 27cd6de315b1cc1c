#include "apps/table/binary.hpp"

#include <bit>

#include "apps/table/dropping.hpp"

namespace coexec::table {
namespace {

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

/// Calls `use(some rows, their first value, the step between columns)` until it has seen all.
template <class Use>
void for_rows(const Runtime& runtime, const Source& source, const BinaryLayout& layout, Use use) {
  const bool far_apart =
      layout.column_step > layout.row_step && beyond_room(runtime, source.bytes.size());
  const std::size_t chunk =
      far_apart ? step_of(layout.columns * std::max(layout.element.bytes, sizeof(double)))
                : std::max<std::size_t>(1, (std::size_t{1} << 16) / layout.columns);
  runtime.for_each(layout.rows, chunk, [&](const Chunk& rows) {
    const std::string copy = far_apart ? copy_columns(source, layout, rows) : std::string();
    const char* first =
        far_apart ? copy.data() : &source.bytes[layout.offset + rows.begin * layout.row_step];
    const std::size_t column_step = far_apart ? rows.size() * layout.row_step : layout.column_step;
    use(rows, first, column_step);
  });
}

/// Returns what each column would lose as float32.
template <Real T>
std::vector<Narrowing> convert_rows(const Runtime& runtime, const Source& source,
                                    const BinaryLayout& layout, const Picks& picks,
                                    bool drop_missing, Table& table) {
  const std::size_t dims = picks.size();
  const std::shared_ptr<T> values = allocate_values<T>(runtime, layout.rows, dims);
  const auto missing = runtime.allocate<std::uint8_t>(drop_missing ? layout.rows : 0);
  std::vector<std::vector<Narrowing>> parts(runtime.workers());
  const bool may_lose = std::same_as<T, float> && layout.element.bytes > 2;
  for_rows(runtime, source, layout, [&](const Chunk& rows, const char* first, std::size_t step) {
    std::vector<double> row_values(layout.columns);
    std::vector<Narrowing>& narrowing = parts[rows.worker];
    narrowing.resize(dims);
    for (std::size_t row = rows.begin; row < rows.end; ++row, first += layout.row_step) {
      convert(layout.element, first, step, row_values);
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

/// 16-bit floats in rows of their own.
std::shared_ptr<void> copy_halves(const Runtime& runtime, const Source& source,
                                  const BinaryLayout& layout, const Picks& picks) {
  const auto values = allocate_values<std::uint16_t>(runtime, layout.rows, picks.size());
  for_rows(runtime, source, layout, [&](Range rows, const char* first, std::size_t step) {
    std::uint16_t* out = values.get() + rows.begin * picks.size();
    for (std::size_t row = 0; row < rows.size(); ++row, first += layout.row_step) {
      for (const std::size_t pick : picks) {
        std::memcpy(out, first + pick * step, sizeof *out);
        *out = std::rotl(*out, layout.element.swapped ? 8 : 0);
        ++out;
      }
    }
    if (rows.begin / rows.size() % 32 == 0) source.forget();
  });
  source.forget();
  return values;
}

/// Leaves out the rows that have a NaN. `own` is the table's values, if they may be written.
void drop_rows_with_nan(const Runtime& runtime, const Source& source, Table& table,
                        std::shared_ptr<void> own) {
  const auto missing = runtime.allocate<std::uint8_t>(table.rows);
  table.visit_stored([&]<class T>(StoredRows<T> all) {
    runtime.for_each(all.count, step_of(all.dims * sizeof(T)), [&](Range some) {
      all.slice(some).for_blocks([&](Rows<T> rows, std::size_t first) {
        for (std::size_t row = 0; row < rows.count; ++row) {
          missing[some.begin + first + row] =
              std::ranges::count_if(rows[row], [](T x) { return std::isnan(x); }) > 0 ? 1 : 0;
        }
      });
    });
  });
  const auto whole = [&](std::size_t row) { return missing[row] == 0; };
  const std::size_t count = count_rows(runtime, table.rows, whole);
  if (count == table.rows) return;
  if (!own) own = allocate_values<char>(runtime, count, table.row_bytes());
  const std::size_t step = 4 * step_of(table.row_bytes());
  const auto whole_and_seen = [&](std::size_t row) {
    if (row % step == 0) source.forget();
    return whole(row);
  };
  keep_rows(runtime, table, table.row_bytes(), count, whole_and_seen, own);
}

Precision precision_for(Element element, Precision asked) {
  if (asked != Precision::automatic || !element.real()) return asked;
  return element.bytes > sizeof(float) ? Precision::f64 : Precision::f32;
}

}  // namespace

void load_values(const Runtime& runtime, const Source& source, const BinaryLayout& layout,
                 const Picks& picks, const ReadOptions& options, Table& table, bool own) {
  const Element element = layout.element;
  const Precision asked = table.precision = precision_for(element, options.precision);
  table.rows = table.file_rows = layout.rows;
  const char* first = source.bytes.data() + layout.offset;
  const bool dense = !element.swapped && picks.size() == layout.columns &&
                     std::ranges::is_sorted(picks) && layout.column_step == element.bytes &&
                     layout.row_step == layout.columns * element.bytes &&
                     reinterpret_cast<std::uintptr_t>(first) % element.bytes == 0;
  const bool narrow = element.storage() != Storage::native;
  if (narrow || (dense && element == Element{'f', asked == Precision::f32 ? 4U : 8U})) {
    const std::shared_ptr<void> values =
        dense ? std::shared_ptr<void>(std::const_pointer_cast<void>(source.owner),
                                      const_cast<char*>(first))
              : copy_halves(runtime, source, layout, picks);
    table.values = values;
    table.storage = element.storage();
    if (options.drop_missing)
      drop_rows_with_nan(runtime, source, table, own || !dense ? values : nullptr);
    if (!options.keeps_narrow) widen_table(runtime, table);
    return;
  }

  if (asked != Precision::f64) {
    std::vector<Narrowing> columns =
        convert_rows<float>(runtime, source, layout, picks, options.drop_missing, table);
    options.ranks->combine(columns);
    table.precision = settle_precision(table, columns, asked);
    if (asked == Precision::automatic) table.narrowing = std::move(columns);
  }
  if (table.precision == Precision::f64) {
    table.values.reset();
    table.kept = {};
    convert_rows<double>(runtime, source, layout, picks, options.drop_missing, table);
  }
}

Table read_binary(const Runtime& runtime, const Source& source, BinaryLayout layout,
                  const ReadOptions& options) {
  const Range own = part_of(layout.rows, *options.ranks);
  layout.offset += own.begin * layout.row_step;
  layout.rows = own.size();
  const std::vector<std::string> names(layout.columns);
  const Request request = requested_columns(source.name, names, options);
  options.announce(layout.rows, request.picks.size(),
                   precision_for(layout.element, options.precision) == Precision::f32);
  Table table{.name = source.name,
              .columns = describe_columns(names, request.picks),
              .file_columns = layout.columns,
              .first_file_row = own.begin};
  if (options.keeps_cells || !options.label.empty() || !options.id.empty())
    table.binary = std::make_shared<BinaryFile>(BinaryFile{source, layout});
  load_values(runtime, source, layout, request.picks, options, table);
  return table;
}

}  // namespace coexec::table
