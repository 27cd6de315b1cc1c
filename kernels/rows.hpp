// Views of row-major data.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>

#include <coexec/types.hpp>

namespace coexec {

template <class T>
concept Real = std::same_as<T, float> || std::same_as<T, double>;

template <class T>
struct Rows {
  const T* data = nullptr;
  std::size_t count = 0;
  std::size_t dims = 0;

  std::span<const T> operator[](std::size_t row) const { return {data + row * dims, dims}; }
  std::span<const T> values() const { return {data, count * dims}; }
  Rows slice(Range rows) const { return {data + rows.begin * dims, rows.size(), dims}; }
};

using Label = std::int32_t;
constexpr Label no_label = -1;

}  // namespace coexec
