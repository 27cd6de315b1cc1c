// The mirrors of one loop, as its CPU side sees them.
#pragma once

#include "runtime/loop/copies.hpp"
#include "runtime/loop/pass.hpp"

namespace coexec::detail {

class Mirrors {
 public:
  /// While it lives, the caller may not swap, hold or release them.
  class Use {
   public:
    explicit Use(const Mirrors& mirrors) : arrays_(mirrors.arrays_) {
      for (const auto& array : arrays_) ++array->mirror()->passes;
    }
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use() {
      for (const auto& array : arrays_) --array->mirror()->passes;
    }

   private:
    Arrays arrays_;
  };

  explicit Mirrors(const std::vector<Array>& arrays) {
    for (const Array& array : arrays) {
      if (array.state()->mirror()) arrays_.push_back(array.state());
    }
  }

  bool any_on_device() const {
    return std::ranges::any_of(
        arrays_, [](const auto& array) { return array->mirror()->copies->home_is_on_device(); });
  }

  Arrays needing_room() const {
    Arrays storage;
    each([&](const ArrayState& /*array*/, Copies& copies) {
      if (copies.callers_buffer() == nullptr) storage.push_back(copies.storage());
    });
    return storage;
  }

  void begin_pass() const {
    each([](const ArrayState& /*array*/, Copies& copies) {
      if (!copies.held) copies.start_from_home();
    });
  }

  /// Brings to the host what these items read.
  void fetch(Range items, const Pass& pass) const {
    each([&](const ArrayState& array, Copies& copies) {
      if (array.role() == Role::output || items.empty()) return;
      copies.bring_to_host(array.bytes_for(items), [&] { return pass.out_of_grace(); });
    });
  }

  /// The CPU is about to run these items.
  void claim(Range items, const Pass& pass) const {
    fetch(items, pass);
    each([&](const ArrayState& array, Copies& copies) {
      if (array.written()) copies.written_by(nullptr, array.bytes_for(items));
    });
  }

  void end_pass(const Pass& pass) const {
    each([&](const ArrayState& array, Copies& copies) {
      if (array.written() && !copies.held)
        copies.complete_home([&] { return pass.out_of_grace(); });
    });
  }

 private:
  template <class Visit>
  void each(Visit visit) const {
    for (const auto& array : arrays_) visit(*array, *array->mirror()->copies);
  }

  Arrays arrays_;
};

}  // namespace coexec::detail
