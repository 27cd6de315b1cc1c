#include "runtime/base/log.hpp"

#include <unistd.h>

#include <utility>

namespace coexec::detail {

Log::Log(const Options& options) : logger("coexec"), process_(getpid()) {
  set_level(!options.log             ? spdlog::level::off
            : options.verbosity == 0 ? spdlog::level::warn
            : options.verbosity == 1 ? spdlog::level::info
                                     : spdlog::level::debug);
}

bool Log::inherited() const { return getpid() != process_; }

void Log::write(Severity severity, std::string_view message) {
  if (severity == Severity::info) return info("{}", message);
  if (severity == Severity::debug) return debug("{}", message);
  if (inherited()) return;
  std::unique_lock lock(mutex_);
  const bool fresh = warned_.emplace(message).second;
  lock.unlock();
  if (fresh) warn("{}", message);
}

void Log::sink_it_(const spdlog::details::log_msg& message) {
  if (inherited()) return;
  const std::string_view text(message.payload.data(), message.payload.size());
  const std::lock_guard lock(mutex_);
  if (message.level == spdlog::level::warn)
    return void(waiting_.emplace_back(Severity::warning, text));
  // It may be delivered a pass later, so it says when it was written.
  waiting_.emplace_back(message.level == spdlog::level::info ? Severity::info : Severity::debug,
                        fmt::format("[{:.3f} s] {}", seconds_since(born_), text));
}

void Log::deliver(const Options& options) {
  if (!options.log || inherited()) return;
  std::unique_lock lock(mutex_);
  const auto messages = std::exchange(waiting_, {});
  lock.unlock();
  for (const auto& [severity, text] : messages) options.log(severity, text);
}

}  // namespace coexec::detail
