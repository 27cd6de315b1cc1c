// A column of a table that is to be written.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include <coexec/rows.hpp>

namespace coexec::table {

/// As text, `bytes` are hexadecimal.
enum class CellType { int32, uint32, int64, uint64, float32, float64, text, bytes };

/// None for a null.
using CellText = std::optional<std::string>;

template <class T>
constexpr CellType cell_type_of() {
  using enum CellType;
  if (Real<T>) return sizeof(T) == 4 ? float32 : float64;
  if (std::is_signed_v<T>) return sizeof(T) == 4 ? int32 : int64;
  return sizeof(T) == 4 ? uint32 : uint64;
}

struct OutputColumn {
  /// One number for each row.
  template <class T>
  static OutputColumn of(const std::string& name, const T* values) {
    return {.name = name, .type = cell_type_of<T>(), .numbers = values};
  }
  template <class T>
  static OutputColumn of_lists(std::string name, const T* values, std::size_t width) {
    return {std::move(name), cell_type_of<T>(), true, width, width, values};
  }

  /// Calls `use` with `numbers`, in their type.
  template <class Use>
  decltype(auto) visit(Use&& use) const {
    switch (type) {
      case CellType::int32:
        return use(static_cast<const std::int32_t*>(numbers));
      case CellType::uint32:
        return use(static_cast<const std::uint32_t*>(numbers));
      case CellType::int64:
        return use(static_cast<const std::int64_t*>(numbers));
      case CellType::uint64:
        return use(static_cast<const std::uint64_t*>(numbers));
      case CellType::float32:
        return use(static_cast<const float*>(numbers));
      default:
        return use(static_cast<const double*>(numbers));
    }
  }

  std::string name;
  CellType type = CellType::text;
  bool list = false;
  std::size_t width = 1;   ///< A row's cells,
  std::size_t stride = 1;  ///< and how far the next row's are.
  const void* numbers = nullptr;
  /// In place of `numbers`: a cell as text, which must read as `type`.
  std::function<CellText(std::size_t index)> text;
  bool nan_is_null = true;
};

}  // namespace coexec::table
