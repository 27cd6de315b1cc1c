#include "apps/table/inputs.hpp"

#include <unistd.h>

#include <list>
#include <mutex>
#include <thread>
#include <tuple>

#include <coexec/types.hpp>

namespace coexec::table {
namespace {

bool same_time(const timespec& a, const timespec& b) {
  return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

bool same_file(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

struct Input {
  enum class Look { same, changed, suspect };

  Look look() const {
    struct stat now {};
    const auto in_place = [&] { return stat(path.c_str(), &now) == 0 && same_file(now, then); };
    if (descriptor >= 0 ? fstat(descriptor, &now) != 0 : !in_place()) return Look::same;
    if (!same_contents(then, now)) return Look::changed;
    // `cp -p` can put the old time of modification back, but not the time of the last change.
    const auto attributes = [](const struct stat& status) {
      return std::tuple(status.st_nlink, status.st_mode, status.st_uid, status.st_gid);
    };
    const bool explained =
        same_time(now.st_ctim, then.st_ctim) || attributes(now) != attributes(then) || !in_place();
    return explained ? Look::same : Look::suspect;
  }

  bool has_changed() {
    if (changed) return true;
    const Look first = look();
    // A rename sets that time a moment before the new name shows.
    if (first == Look::suspect) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return changed = (first == Look::suspect ? look() : first) != Look::same;
  }

  std::size_t number = 0;
  std::string path;
  std::string complaint;
  int descriptor = -1;
  struct stat then {};
  bool changed = false;
};

/// A signal handler can reach nothing else. Whoever holds the mutex touches no mapping, and so
/// cannot be the thread that faults.
struct {
  std::mutex mutex;
  std::list<Input> list;
  std::size_t count = 0;
} watched;

template <class Pick>
void release_if(Pick pick) {
  const std::lock_guard lock(watched.mutex);
  watched.list.remove_if([&](Input& input) {
    if (!pick(input) || input.has_changed()) return false;
    if (input.descriptor >= 0) close(input.descriptor);
    return true;
  });
}

}  // namespace

bool same_contents(const struct stat& before, const struct stat& after) {
  return before.st_size == after.st_size && same_time(before.st_mtim, after.st_mtim);
}

std::string complaint_of_change(const std::string& name) {
  return name + " changed while it was in use. Run again when nothing is writing to it.";
}

std::size_t watch_input(const std::string& path, int descriptor, const struct stat& status) {
  // There may be more shards than descriptors. The later ones are known by their paths alone.
  if (descriptor >= sysconf(_SC_OPEN_MAX) / 2) {
    close(descriptor);
    descriptor = -1;
  }
  const std::lock_guard lock(watched.mutex);
  watched.list.push_back({++watched.count, path, complaint_of_change(path), descriptor, status});
  return watched.count;
}

void release_input(std::size_t number) noexcept {
  release_if([&](const Input& input) { return input.number == number; });
}

void release_input_behind(int descriptor) {
  if (struct stat status{}; fstat(descriptor, &status) == 0)
    release_if([&](const Input& input) { return same_file(input.then, status); });
}

void release_inputs() {
  release_if([](const Input& /*input*/) { return true; });
  require_unchanged_inputs();
}

const char* changed_input() noexcept {
  const std::lock_guard lock(watched.mutex);
  for (Input& input : watched.list) {
    if (input.has_changed()) return input.complaint.c_str();
  }
  return nullptr;
}

void require_unchanged_inputs() {
  if (const char* complaint = changed_input()) throw Error(complaint);
}

}  // namespace coexec::table
