#include "apps/arrow/arrays.hpp"

#include <arrow/builder.h>
#include <arrow/util/string.h>

#include <charconv>
#include <cmath>

#include "apps/arrow/status.hpp"

namespace coexec::arrow_module {
namespace {

using table::OutputColumn;

template <class Builder, class Append>
std::shared_ptr<arrow::Array> build(const OutputColumn& column, Range rows, Append append) {
  Builder builder(arrow::system_memory_pool());
  require(builder.Reserve(static_cast<std::int64_t>(rows.size() * column.width)));
  for (std::size_t row = rows.begin; row < rows.end; ++row) {
    for (std::size_t j = 0; j < column.width; ++j) append(builder, row * column.stride + j);
  }
  return value_of(builder.Finish());
}

template <class T>
std::optional<T> number_at(const OutputColumn& column, const T* numbers, std::size_t index) {
  if (!column.text) {
    const bool null = Real<T> && column.nan_is_null && std::isnan(numbers[index]);
    return null ? std::nullopt : std::optional(numbers[index]);
  }
  const table::CellText text = column.text(index);
  if (!text) return std::nullopt;
  T value{};
  if (std::from_chars(text->data(), text->data() + text->size(), value).ec != std::errc())
    throw Failure("column " + column.name + " cannot hold " + *text);
  return value;
}

std::shared_ptr<arrow::Array> cells_of(const OutputColumn& column, Range rows) {
  if (column.type == table::CellType::text) {
    return build<arrow::StringBuilder>(column, rows, [&](auto& builder, std::size_t index) {
      const table::CellText text = column.text(index);
      require(text ? builder.Append(*text) : builder.AppendNull());
    });
  }
  if (column.type == table::CellType::bytes) {
    return build<arrow::BinaryBuilder>(column, rows, [&](auto& builder, std::size_t index) {
      const table::CellText digits = column.text(index);
      if (!digits) return require(builder.AppendNull());
      std::string bytes(digits->size() / 2, '\0');
      require(arrow::ParseHexValues(*digits, reinterpret_cast<std::uint8_t*>(bytes.data())));
      require(builder.Append(bytes));
    });
  }
  return column.visit([&]<class T>(const T* numbers) {
    using Builder = typename arrow::CTypeTraits<T>::BuilderType;
    return build<Builder>(column, rows, [&](Builder& builder, std::size_t index) {
      const std::optional<T> value = number_at(column, numbers, index);
      value ? builder.UnsafeAppend(*value) : builder.UnsafeAppendNull();
    });
  });
}

}  // namespace

std::shared_ptr<arrow::Array> array_of(const OutputColumn& column, Range rows) {
  std::shared_ptr<arrow::Array> cells = cells_of(column, rows);
  if (!column.list) return cells;
  return value_of(
      arrow::FixedSizeListArray::FromArrays(cells, static_cast<std::int32_t>(column.width)));
}

}  // namespace coexec::arrow_module
