// The runtime's log. Any thread writes to it, but Options::log is called only on a thread that runs
// a pass, so messages wait here until one delivers them.
#pragma once

#include <set>

#include <spdlog/logger.h>

#include <coexec/types.hpp>

#include "runtime/base/process.hpp"

namespace coexec::detail {

class Log : public spdlog::logger {
 public:
  /// Only what `options` asks for is even formatted.
  explicit Log(const Options& options);

  /// Drops a warning that has been given already.
  void write(Severity severity, std::string_view message);
  void deliver(const Options& options);

 private:
  void sink_it_(const spdlog::details::log_msg& message) override;
  /// The parent's threads may have held the mutex.
  bool inherited() const;

  const int process_;
  const Clock::time_point born_ = Clock::now();
  std::mutex mutex_;
  std::set<std::string, std::less<>> warned_;
  std::vector<std::pair<Severity, std::string>> waiting_;
};

}  // namespace coexec::detail
