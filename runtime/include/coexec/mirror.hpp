// Data that has a copy on the host and on each device, of which only the stale parts move.
#pragma once

#include <coexec/array.hpp>

#pragma GCC visibility push(default)
namespace coexec {
namespace detail {

/// One of the first three is its home.
struct MirrorSpec {
  void* host = nullptr;
  _cl_mem* buffer = nullptr;
  void* svm = nullptr;
  std::size_t offset = 0;
  std::size_t bytes = 0;
};

class MirrorBase {
 public:
  MirrorBase(std::shared_ptr<RuntimeState> runtime, const MirrorSpec& spec);

  /// Until release(), the caller keeps away from the home, and results stay where they were made.
  void hold() const;
  /// Makes the home complete, and the caller's again.
  void release() const;

  std::span<std::byte> bytes() const;
  Array as(ArraySpec spec) const;
  void exchange(const MirrorBase& other) const;
  const std::shared_ptr<MirrorState>& state() const { return state_; }

 private:
  std::shared_ptr<RuntimeState> runtime_;
  std::shared_ptr<MirrorState> state_;
};

}  // namespace detail

/// Its home is the caller's memory or buffer. Each pass starts from the home and leaves it
/// complete, unless the mirror is held. Only whole-array bodies take mirrors.
template <Element T>
class Mirror : private detail::MirrorBase {
 public:
  using MirrorBase::hold;
  using MirrorBase::MirrorBase;
  using MirrorBase::release;

  /// For a CPU body, indexed from item 0. It may touch what its chunk's roles allow.
  T* data() const { return reinterpret_cast<T*>(bytes().data()); }

  /// The roles of Runtime's arrays.
  Array input(std::size_t per_item = 1, std::size_t halo = 0) const {
    return role(detail::Role::input, per_item, halo);
  }
  Array broadcast() const { return role(detail::Role::broadcast, 1, 0); }
  Array output(std::size_t per_item = 1) const { return role(detail::Role::output, per_item, 0); }
  Array inout(std::size_t per_item = 1) const { return role(detail::Role::inout, per_item, 0); }

  /// Between passes, exchanges two mirrors of one size, homes and all, as swapping two pointers
  /// would. Loops see the change.
  void swap(const Mirror& other) const { exchange(other); }

 private:
  Array role(detail::Role role, std::size_t per_item, std::size_t halo) const {
    return as({.role = role,
               .element_bytes = sizeof(T),
               .per_item = per_item,
               .halo = halo,
               .real = detail::is_real<T>});
  }
};

}  // namespace coexec
#pragma GCC visibility pop
