// How the command stops. Nothing but a draft is ever half done, so it can simply end.
#pragma once

namespace coexec::cli {

void stop_at_signals();

/// Removes the drafts, and ends the process as the signal would have.
void obey(int signal);

/// While one lives, SIGINT and SIGTERM are passed to it, and whoever waits must obey() them.
class Reprieve {
 public:
  Reprieve();
  Reprieve(const Reprieve&) = delete;
  Reprieve& operator=(const Reprieve&) = delete;
  ~Reprieve();

  /// Returns the signal, or 0 after `seconds` or a wake().
  int wait(double seconds) const;
  void wake() const;
};

}  // namespace coexec::cli
