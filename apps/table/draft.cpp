#include "apps/table/draft.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <ctime>
#include <optional>
#include <random>
#include <utility>

namespace coexec::table {
namespace {

constexpr std::string_view draft_prefix = ".coexec-";

/// A signal handler can reach nothing else.
std::array<std::atomic<const char*>, 16> drafts;

void replace_draft(const char* old_path, const char* new_path) {
  for (auto& slot : drafts) {
    if (const char* expected = old_path; slot.compare_exchange_strong(expected, new_path)) return;
  }
}

[[noreturn]] void throw_code(int code) { throw std::system_error(code, std::generic_category()); }

std::string link_to(int descriptor) { return "/proc/self/fd/" + std::to_string(descriptor); }

/// Locks may not reach other machines, so a name says whose it is.
std::string host_suffix() {
  utsname system{};
  uname(&system);
  std::string host = system.nodename;
  std::ranges::replace(host, '/', '_');
  return ".draft@" + host;
}

/// What follows the random number, if this is a draft's name. A short number is a person's choice.
std::optional<std::string_view> suffix_of_draft(std::string_view name) {
  if (!name.starts_with(draft_prefix)) return std::nullopt;
  name.remove_prefix(draft_prefix.size());
  const std::size_t digits = std::min(name.size(), name.find_first_not_of("0123456789"));
  const std::string_view suffix = name.substr(digits);
  if (digits < 7 || digits > 10 || !(suffix.empty() || suffix.starts_with(".draft@")))
    return std::nullopt;
  return suffix;
}

/// A lease is refused while any other process on this machine has the file open.
bool open_elsewhere(int descriptor) {
  // Whoever opens it meanwhile would otherwise end this process with SIGIO.
  fcntl(descriptor, F_SETSIG, SIGURG);
  return fcntl(descriptor, F_SETLEASE, F_WRLCK) != 0 && errno == EAGAIN;
}

/// The lock settles it for a draft of this machine. Another's, or that of a release that took no
/// lock, must also have lain untouched for a day.
void remove_if_stale(const std::filesystem::path& path, bool of_this_machine) {
  constexpr std::time_t day = 24 * 60 * 60;
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid())
    return;
  if (!of_this_machine && std::time(nullptr) - status.st_mtime < day) return;
  const int descriptor = open(path.c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) return;
  if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 && (of_this_machine || !open_elsewhere(descriptor)))
    unlink(path.c_str());
  close(descriptor);
}

}  // namespace

Draft::Draft(std::filesystem::path target)
    : target_(std::move(target)),
      descriptor_(open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666)) {
  if (descriptor_ >= 0 && access(link_to(descriptor_).c_str(), F_OK) == 0) {
    flock(descriptor_, LOCK_EX);
  } else {
    open_with_name();
  }
  if (struct stat old{}; stat(target_.c_str(), &old) == 0) fchmod(descriptor_, old.st_mode & 07777);
}

Draft::~Draft() {
  if (!name_.empty()) unlink(name_.c_str());
  forget_name();
  close(descriptor_);
}

// Until it is locked, another run may take it for stale and remove it.
void Draft::open_with_name() {
  do {
    if (descriptor_ >= 0) close(descriptor_);
    choose_name();
    descriptor_ = open(name_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    if (const int failure = errno; descriptor_ < 0) {
      forget_name();
      throw_code(failure);
    }
    flock(descriptor_, LOCK_EX);
  } while (access(name_.c_str(), F_OK) != 0);
}

void Draft::choose_name() {
  forget_name();
  std::random_device source;
  const auto number = std::uniform_int_distribution<long>(1'000'000'000, 9'999'999'999)(source);
  name_ =
      target_.parent_path() / (std::string(draft_prefix) + std::to_string(number) + host_suffix());
  replace_draft(nullptr, name_.c_str());
}

void Draft::forget_name() {
  replace_draft(name_.c_str(), nullptr);
  name_.clear();
}

// A link cannot replace a file, so one that does has a hidden name for a moment.
void Draft::commit() {
  const auto link_as = [&](const char* path) {
    return linkat(AT_FDCWD, link_to(descriptor_).c_str(), AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
  };
  if (name_.empty()) {
    if (link_as(target_.c_str())) return;
    choose_name();
    if (!link_as(name_.c_str())) throw_code(errno);
  }
  if (std::rename(name_.c_str(), target_.c_str()) != 0) throw_code(errno);
  forget_name();
}

void remove_drafts() noexcept {
  for (const auto& slot : drafts) {
    if (const char* path = slot.load()) unlink(path);
  }
}

void remove_stale_drafts(const std::filesystem::path& folder) {
  // Listing a vast folder would cost more than a short job.
  std::size_t left = 10000;
  const std::string own_suffix = host_suffix();
  std::error_code failure;
  for (std::filesystem::directory_iterator at(folder, failure), end; at != end && left-- > 0;
       at.increment(failure)) {
    const std::string name = at->path().filename();
    if (const auto suffix = suffix_of_draft(name)) remove_if_stale(*at, suffix == own_suffix);
  }
}

}  // namespace coexec::table
