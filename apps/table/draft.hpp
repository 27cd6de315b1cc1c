// A file that is being written, and that takes its name only when it is whole.
#pragma once

#include <filesystem>
#include <string>

namespace coexec::table {

/// It has no name, so that nothing is left however the process ends. On a file system that cannot
/// do that, such as NFS, it has a hidden one, and a lock that tells later runs that it is in use.
class Draft {
 public:
  /// Both throw std::system_error.
  explicit Draft(std::filesystem::path target);
  void commit();

  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  int descriptor() const { return descriptor_; }

 private:
  void open_with_name();
  void choose_name();
  void forget_name();

  std::filesystem::path target_;
  std::string name_;
  int descriptor_ = -1;
};

/// For a signal handler that is about to end the process.
void remove_drafts() noexcept;

/// Removes those that killed runs have left.
void remove_stale_drafts(const std::filesystem::path& folder);

}  // namespace coexec::table
