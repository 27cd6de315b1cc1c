// Keeping a job to --host-memory, or saying how much it needs.
#pragma once

#include <coexec/runtime.hpp>

#include "apps/table/read_options.hpp"

namespace coexec::cli {

/// The bytes that a job keeps in memory itself: all but the runtime's arrays, which can go to
/// files.
struct Need {
  double least = 0;   ///< It surely takes these,
  double enough = 0;  ///< and these suffice,
  double each = 0;    ///< with these for each worker.
};
using NeedOf = std::function<Need(table::Shape)>;

/// In bytes, mapped files included.
std::size_t peak_memory();

/// Whether the automatic split may go and look for devices under such options.
bool has_room_for_devices(const Options& options);

/// A limit that cannot hold is refused. One that is short of what surely suffices is tried, and is
/// refused as soon as the process is seen to have passed it.
class MemoryLimit {
 public:
  /// `options` are as the user gave them. Unless `strict`, it only ever warns.
  MemoryLimit(const Runtime& runtime, const Options& options, bool strict);

  /// Takes the need out of the runtime's room. Unless `exact`, the shape is an upper bound.
  void admit(const NeedOf& need_of, table::Shape shape, bool exact);
  void check() const;
  void warn_if_passed() const;

 private:
  double sufficient() const;
  void keep_room();
  [[noreturn]] void refuse() const;

  const Runtime& runtime_;
  double limit_;
  double chunk_;
  bool strict_;
  bool wants_devices_;
  bool may_look_for_devices_;
  double program_ = 0;  ///< With its drivers, if they have been listed.
  double job_ = 0;
  double leeway_ = 0;
  double while_opening_ = 0;  ///< The peak when the shape was first known.
  SharedArray<char> reserved_;
};

}  // namespace coexec::cli
