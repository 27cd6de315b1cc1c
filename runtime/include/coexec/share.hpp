// What Runtime::share is given: the ranges and the arguments of a kernel's launch.
#pragma once

#include <array>
#include <concepts>

#include <coexec/array.hpp>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
struct _cl_sampler;
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

#pragma GCC visibility push(default)
namespace coexec {

// NOLINTBEGIN(google-explicit-constructor,modernize-avoid-c-arrays)

/// A global or a local size: `{x}`, `{x, y}`, `{x, y, z}` or an array. `{}` is no local size.
struct NdRange {
  NdRange() = default;
  template <std::integral... Sizes>
    requires(sizeof...(Sizes) <= 3)
  NdRange(Sizes... each) : dimensions(sizeof...(Sizes)), sizes{static_cast<std::size_t>(each)...} {}
  template <std::size_t count>
    requires(count <= 3)
  NdRange(const std::size_t (&each)[count]) : dimensions(count) {
    for (std::size_t i = 0; i < count; ++i) sizes[i] = each[i];
  }

  unsigned dimensions = 0;
  std::array<std::size_t, 3> sizes{};
};

/// One of a shared kernel's arguments. It is made from what clSetKernelArg would be given.
struct KernelArgument {
  enum class Kind { value, buffer, svm, local, array };

  KernelArgument(Kind kind, const void* pointer, std::size_t bytes)
      : kind(kind), pointer(const_cast<void*>(pointer)), bytes(bytes) {}
  KernelArgument(_cl_mem* buffer) : KernelArgument(Kind::buffer, buffer, 0) {}
  KernelArgument(std::nullptr_t) : KernelArgument(Kind::buffer, nullptr, 0) {}
  /// Any other pointer is from clSVMAlloc.
  KernelArgument(const void* svm) : KernelArgument(Kind::svm, svm, 0) {}
  KernelArgument(_cl_sampler* sampler)
      : value(reinterpret_cast<const char*>(&sampler), sizeof(_cl_sampler*)) {}
  /// A Scalar, or a role of a mirror of device memory.
  KernelArgument(const Array& array) : kind(Kind::array), array(array.state()) {}
  template <class T>
    requires(!std::convertible_to<const T&, Array> && !std::is_pointer_v<T>)
  KernelArgument(const T& value) : value(reinterpret_cast<const char*>(&value), sizeof value) {
    static_assert(Element<T> && !detail::is_view<T> && !std::is_array_v<T>,
                  "A kernel takes no span or container. Give a cl_mem, as buffer() does for "
                  "a cl::Buffer, or an SVM pointer");
  }

  Kind kind = Kind::value;
  void* pointer = nullptr;
  std::size_t bytes = 0;  ///< Of local memory, or of an SVM allocation if they are known.
  std::string value;
  std::shared_ptr<detail::ArrayState> array;
};

// NOLINTEND(google-explicit-constructor,modernize-avoid-c-arrays)

/// For a `local` pointer: this much memory in each work-group.
inline KernelArgument local_bytes(std::size_t bytes) {
  return {KernelArgument::Kind::local, nullptr, bytes};
}

/// An SVM allocation with its size, for a driver that will not tell that.
inline KernelArgument svm(const void* pointer, std::size_t bytes) {
  return {KernelArgument::Kind::svm, pointer, bytes};
}

}  // namespace coexec
#pragma GCC visibility pop
