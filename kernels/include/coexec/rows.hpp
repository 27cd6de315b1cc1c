// What the jobs on rows of numbers have in common.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>

#include <coexec/types.hpp>

#pragma GCC visibility push(default)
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

/// How distances are found. `plain` is the definition alone: no filter and no bounds. The last two
/// force a device's filter.
enum class Kernel { automatic, plain, tensor, clblast };

using Label = std::int32_t;
constexpr Label no_label = -1;

/// `cosine` scales rows to unit length first.
enum class Metric { euclidean, cosine };

/// Values that cannot be used. It says where, for a caller that has better names.
class BadData : public Error {
 public:
  BadData(std::optional<std::size_t> row, std::optional<std::size_t> column, std::string reason);

  std::optional<std::size_t> row;
  std::optional<std::size_t> column;
  std::string reason;
  bool in_queries = false;
};

}  // namespace coexec
#pragma GCC visibility pop
