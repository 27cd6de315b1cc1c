// Stands between the product and the OpenCL loader: the test program defines the API's functions
// itself, and passes each call on. It can pose as another driver, and make calls fail or hang.
//
// It keeps the contexts that runtimes have finished with, since a GPU takes 0.2 s to make one.
#pragma once

#include <coexec/types.hpp>

#include "tests/support/poses.hpp"

namespace coexec::test {

/// While it lives, `action` comes before each such call, on the thread that makes it.
class Hook {
 public:
  enum class Before { large_upload, build, launch };

  Hook(Before call, std::function<void()> action);
  Hook(const Hook&) = delete;
  Hook& operator=(const Hook&) = delete;
  ~Hook();
};

struct Traffic {
  std::size_t written = 0;  ///< Bytes, as are the next.
  std::size_t read = 0;
  std::size_t launches = 0;
  std::size_t waits = 0;  ///< For an event or a transfer.
};

/// Counts the calls that can fail, from 0, and spoils one.
class Fault {
 public:
  /// A `silent` fault is as ROCm's: a command does nothing, only its own event says so, and the
  /// queue goes on. Only commands are then counted.
  enum class Kind { none, error, hang, silent };

  explicit Fault(Kind kind = Kind::none, std::size_t position = 0);
  Fault(const Fault&) = delete;
  Fault& operator=(const Fault&) = delete;
  /// Lets a hung call go on.
  ~Fault();

  std::size_t calls() const;
  /// The name of the call that was spoiled, or null.
  const char* struck() const;
  /// Calls that have listed the platforms.
  std::size_t listings() const;
  /// Programs that have been made from source.
  std::size_t compilations() const;
  /// The most bytes that have been in buffers at once, pinned host memory apart.
  std::size_t peak_bytes() const;
  /// That Driver::copies_unaligned has copied.
  std::size_t hidden_bytes() const;
  /// Since it was last asked for.
  Traffic take_traffic() const;
};

/// Runs `job` with each of about ten calls failing, from its first to its last. `job` is given the
/// options to run with, which keep the device's warnings.
void fail_throughout(const Options& options, const std::function<void(const Options&)>& job,
                     Fault::Kind kind = Fault::Kind::error);

}  // namespace coexec::test
