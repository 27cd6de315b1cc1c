// Handles to the data that a loop uses. Copies of a handle refer to the same thing.
#pragma once

#include <cstddef>
#include <cstring>
#include <functional>
#include <memory>
#include <ranges>
#include <span>
#include <type_traits>

#include <coexec/types.hpp>

#pragma GCC visibility push(default)
namespace coexec {
namespace detail {

template <class T>
constexpr bool is_real = std::is_same_v<T, float> || std::is_same_v<T, double>;

/// Such as a span. Its own bytes are an address on the host, which means nothing to a kernel.
template <class T>
constexpr bool is_view = std::ranges::borrowed_range<T> || std::ranges::view<T>;

enum class Role { input, broadcast, output, inout, cache, partial, scalar };

struct ArraySpec {
  Role role = Role::input;
  void* data = nullptr;  ///< Null where the runtime owns the memory.
  std::size_t elements = 0;
  std::size_t element_bytes = 0;
  std::size_t per_item = 1;
  std::size_t halo = 0;
  bool real = false;
  std::shared_ptr<MirrorState> mirror;
  std::shared_ptr<void> owner;  ///< Of `data`, if the runtime has made it already.
  const void* identity = nullptr;
  std::function<void(void* into, const void* from, std::size_t elements)> merge;
  /// For an input of a chunk kernel that has no `data`: writes some of its elements, on their way
  /// to a device. It is called from several threads at once, and does not throw.
  std::function<void(Range elements, void* out)> produce;
};

std::shared_ptr<ArrayState> make_array(ArraySpec spec, unsigned workers);
std::shared_ptr<void> allocate_pages(std::size_t count, std::size_t element_bytes);

}  // namespace detail

template <class T>
concept Element = std::is_trivially_copyable_v<T>;

/// An array with a role, made by Runtime. Memory that the caller gave must outlive every pass.
class Array {
 public:
  explicit Array(std::shared_ptr<detail::ArrayState> state) : state_(std::move(state)) {}

  /// Says that the host has rewritten an input or a broadcast, or that a cache is out of date.
  /// Not to be called during a pass, except from LoopOptions::begin.
  void changed() const;

  const std::shared_ptr<detail::ArrayState>& state() const { return state_; }

 protected:
  std::span<std::byte> bytes() const;
  std::span<std::byte> worker_bytes(unsigned worker) const;

 private:
  std::shared_ptr<detail::ArrayState> state_;
};

/// Per-item state that stays where its chunk last ran.
template <Element T>
class Cache : public Array {
 public:
  using Array::Array;

  /// Indexed from item 0. A CPU body may touch the slices of its own chunk, and no others.
  T* data() const { return reinterpret_cast<T*>(bytes().data()); }
};

/// One accumulator for each worker and each device, merged at the end of the pass.
template <Element T>
class Partial : public Array {
 public:
  using Array::Array;

  /// A CPU body's own accumulator.
  std::span<T> local(unsigned worker) const { return typed(worker_bytes(worker)); }
  /// The last pass's merged value.
  std::span<const T> result() const { return typed(bytes()); }

 private:
  static std::span<T> typed(std::span<std::byte> raw) {
    return {reinterpret_cast<T*>(raw.data()), raw.size() / sizeof(T)};
  }
};

/// A kernel argument, passed by value, that may change between passes.
template <Element T>
class Scalar : public Array {
  static_assert(!detail::is_view<T>, "A span is no scalar. Give it a role: runtime.input(span)");

 public:
  explicit Scalar(const T& value)
      : Array(detail::make_array(
            {.role = detail::Role::scalar, .elements = 1, .element_bytes = sizeof(T)}, 0)) {
    set(value);
  }

  void set(const T& value) const { std::memcpy(bytes().data(), &value, sizeof(T)); }
};

/// Uninitialised host memory on page boundaries, which an integrated GPU reads where it lies.
template <Element T>
class SharedArray {
 public:
  SharedArray() = default;
  explicit SharedArray(std::size_t size)
      : pages_(detail::allocate_pages(size, sizeof(T))), size_(size) {}

  SharedArray(std::shared_ptr<void> pages, std::size_t size)
      : pages_(std::move(pages)), size_(size) {}

  T* data() const { return static_cast<T*>(pages_.get()); }
  std::size_t size() const { return size_; }
  T* begin() const { return data(); }
  T* end() const { return data() + size_; }
  T& operator[](std::size_t index) const { return data()[index]; }

 private:
  std::shared_ptr<void> pages_;
  std::size_t size_ = 0;
};

}  // namespace coexec
#pragma GCC visibility pop
