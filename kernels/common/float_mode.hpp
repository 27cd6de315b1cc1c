#pragma once

#include <cfenv>
#include <concepts>

#include <coexec/types.hpp>

namespace coexec {

/// Round to nearest and keep denormals, while it lives. A caller may have set anything, and oneTBB
/// hands that to its workers.
class StandardFloatMode {
 public:
  StandardFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;
  ~StandardFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

template <std::invocable<const Chunk&> Body>
auto in_standard_mode(Body body) {
  return [body = std::move(body)](const Chunk& chunk) {
    const StandardFloatMode mode;
    body(chunk);
  };
}

}  // namespace coexec
