#include "apps/table/column_values.hpp"

#include <atomic>
#include <charconv>

#include "apps/table/columnar.hpp"
#include "apps/table/read.hpp"
#include "apps/table/safetensors.hpp"
#include "apps/table/shard_list.hpp"
#include "apps/table/shards.hpp"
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
                       const Picks& picks, Table table) {
  const std::size_t dims = table.columns.size();
  const std::size_t bytes = layout.element.bytes;
  const char* first = source.bytes.data() + layout.offset;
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
                  first + at / dims * layout.row_step + picks[at % dims] * layout.column_step,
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
  if (table.text->unpacking.has_vectors()) return std::nullopt;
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

namespace {

/// `table` has its columns, of which `picks` are the places in the layout.
Series integers_of(const Runtime& runtime, const Source& source, const BinaryLayout& layout,
                   const Picks& picks, const Table& table) {
  require_series(table);
  const bool wide = layout.element.bytes == 8;
  return (layout.element.kind == 'i'
              ? (wide ? binary_integers<std::int64_t> : binary_integers<std::int32_t>)
              : (wide ? binary_integers<std::uint64_t> : binary_integers<std::uint32_t>))(
      runtime, source, layout, picks, table);
}

Series columnar_series(const Runtime& runtime, const Source& source, const ReadOptions& options) {
  Gathered gathered = gather_columnar(runtime, source, options);
  if (gathered.layout.element.real()) {
    Table table = load_gathered(runtime, std::move(gathered), options);
    account_for_rows(runtime, table, options);
    return series_of(table);
  }
  account_for_rows(runtime, gathered.table, options);
  const Picks all = all_columns(gathered.layout.columns);
  return integers_of(runtime, gathered.values, gathered.layout, all, gathered.table);
}

Series binary_series(const Runtime& runtime, const BinaryFile& file, const ReadOptions& options) {
  const BinaryLayout& layout = file.layout;
  const std::vector<std::string> names(layout.columns);
  const Picks picks = requested_columns(file.source.name, names, options).picks;
  Table table{.name = file.source.name,
              .rows = layout.rows,
              .columns = describe_columns(names, picks),
              .file_rows = layout.rows,
              .file_columns = layout.columns};
  if (options.keeps_cells || !options.id.empty()) table.binary = std::make_shared<BinaryFile>(file);
  account_for_rows(runtime, table, options);
  options.announce(table.rows, table.columns.size(), false);
  return integers_of(runtime, file.source, layout, picks, table);
}

Series read_one(const Runtime& runtime, const std::string& path, ReadOptions options) {
  const Source source = open_source(path, &runtime);
  if (source.columnar()) return columnar_series(runtime, source, options);
  std::optional<BinaryLayout> layout = binary_layout(source);
  if (layout && !layout->element.real()) return binary_series(runtime, {source, *layout}, options);
  if (!layout && !source.bytes.empty() && is_safetensors(source)) {
    const auto [tensor, others, rest] = choose_tensor(source, options);
    layout = tensor.layout;
    if (!layout->element.real()) return binary_series(runtime, {source, *layout, others}, rest);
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

/// Throws unless T holds every value.
template <class T>
Series joined_as(const Runtime& runtime, Table table, std::span<Series> parts) {
  const SharedArray<T> values = runtime.allocate<T>(table.rows);
  for (T* next = values.data(); Series & part : parts) {
    const auto copy = [&](auto own) {
      runtime.for_each(own.size(), step_of(2 * sizeof(T)), [&](Range some) {
        for (std::size_t row = some.begin; row < some.end; ++row) {
          next[row] = static_cast<T>(own[row]);
          // A long double holds every value of every type here.
          if (static_cast<long double>(next[row]) == own[row] || std::isnan(own[row])) continue;
          throw Error(part.table.locate(row, 0) +
                      ": the files have different types, and none of them holds every value");
        }
      });
      next += own.size();
    };
    std::visit(copy, part.values);
    part = {};
  }
  return holding(std::move(table), values);
}

Series joined(const Runtime& runtime, Table table, std::span<Series> parts) {
  const auto alike = [&](const Series& part) {
    return part.values.index() == parts[0].values.index();
  };
  const auto real = [](const Series& part) {
    return std::visit([]<class T>(std::span<const T>) { return Real<T>; }, part.values);
  };
  if (!std::ranges::all_of(parts, alike)) {
    return (std::ranges::any_of(parts, real)
                ? joined_as<double>
                : joined_as<std::int64_t>)(runtime, std::move(table), parts);
  }
  return std::visit(
      [&]<class T>(std::span<const T>) { return joined_as<T>(runtime, std::move(table), parts); },
      Series::Values(parts[0].values));
}

}  // namespace

Series read_series(const Runtime& runtime, std::span<const std::string> given,
                   ReadOptions options) {
  const ShardList listed(runtime, given, options);
  options.shard = listed.paths.size() > 1;
  std::vector<Series> parts;
  std::vector<std::size_t> rows;
  Table table;
  for (const std::string& path : listed.paths) {
    Series& part = parts.emplace_back(read_one(runtime, path, options));
    rows.push_back(part.table.file_rows);
    if (listed.paths.size() == 1) {
      listed.describe(runtime, part.table, rows);
      return part;
    }
    if (part.table.columns.size() != 1)
      throw Error(path + " has several columns of numbers. Choose one with --columns.");
    table.shards.emplace_back(part.table).values.reset();
    options.expected = {parts[0].table.columns, parts[0].table.file_columns, true};
    options.on_shape = nullptr;
  }
  table.columns = parts[0].table.columns;
  join_rows(runtime, table);
  if (table.rows == 0) throw Error(listed.name + ": every row has a missing value");
  listed.describe(runtime, table, rows);
  return joined(runtime, std::move(table), parts);
}

}  // namespace coexec::table
