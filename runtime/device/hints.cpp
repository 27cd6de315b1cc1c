#include "runtime/device/hints.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>
#include <utility>

// The file has a heading, and then a line for each device: its Entry's four numbers, and its key.

namespace coexec::detail {
namespace {

constexpr const char* hints_name = "devices";
constexpr std::string_view hints_heading = "automatic opening_seconds bus_rate speed device";
constexpr std::size_t longest_hints = std::size_t{64} << 10;

/// Less work than the first never opens a device and more than the second always does, whatever the
/// hints say.
constexpr double least_work_seconds = 0.25;
constexpr double ample_work_seconds = 2;
/// How long hints may keep shut a device that would be opened without them.
constexpr std::chrono::minutes refusal_lasts{10};
constexpr std::size_t most_devices_kept = 32;
constexpr DeviceHint usual_gpu{.opening_seconds = 0.4, .bus_rate = 10e9, .speed = 4};
/// Ending a process that has opened a device takes about half as long as the opening did.
constexpr double opening_and_closing = 1.5;

std::string key_of(const DeviceInfo& device) {
  std::string key = device.platform + ", " + device.driver + ", " + device.name;
  std::ranges::replace(key, '\n', ' ');
  return key;
}

double known_or(double value, double otherwise) { return value > 0 ? value : otherwise; }

bool repays_opening(const DeviceHint& hint, double seconds, std::size_t bytes) {
  // The last loop may have suited the device worse than this one does.
  const double speed = std::max(1.0, known_or(hint.speed, usual_gpu.speed));
  const double saved = seconds * speed / (1 + speed) -
                       static_cast<double>(bytes) / known_or(hint.bus_rate, usual_gpu.bus_rate);
  return saved > opening_and_closing * known_or(hint.opening_seconds, usual_gpu.opening_seconds);
}

/// Returns whether it has changed by more than noise.
bool update(double& kept, double measured) {
  if (!(measured > 0 && std::isfinite(measured)) || std::abs(measured - kept) < 0.2 * kept)
    return false;
  kept = measured;
  return true;
}

}  // namespace

void Hints::load() {
  if (std::exchange(loaded_, true)) return;
  std::istringstream text(folder_.read(hints_name, longest_hints));
  std::string line;
  if (!std::getline(text, line) || line != hints_heading) return;
  std::map<std::string, Entry> entries;
  while (std::getline(text, line)) {
    std::istringstream words(line);
    Entry entry;
    std::string key;
    words >> entry.automatic >> entry.hint.opening_seconds >> entry.hint.bus_rate >>
        entry.hint.speed;
    if (!std::getline(words.ignore(), key)) return;
    if (std::min({entry.hint.opening_seconds, entry.hint.bus_rate, entry.hint.speed}) < 0) return;
    entries[key] = entry;
  }
  entries_ = std::move(entries);
  std::error_code gone;
  written_ = std::filesystem::last_write_time(folder_.path() / hints_name, gone);
}

void Hints::save() const {
  std::ostringstream text;
  text.precision(3);
  text << hints_heading << '\n';
  for (const auto& [key, entry] : *entries_) {
    text << entry.automatic << ' ' << entry.hint.opening_seconds << ' ' << entry.hint.bus_rate
         << ' ' << entry.hint.speed << ' ' << key << '\n';
  }
  folder_.write(hints_name, text.str());
}

bool Hints::worth_opening(double seconds, std::size_t bytes) {
  if (!(seconds > least_work_seconds)) return false;
  if (seconds > ample_work_seconds) return true;
  const std::lock_guard lock(mutex_);
  load();
  // Only a device that is opened can show the hints to be wrong.
  const auto now = std::filesystem::file_time_type::clock::now();
  const bool fresh = written_ > now - refusal_lasts && written_ <= now;
  if (!fresh && repays_opening({}, seconds, bytes)) return true;
  if (!entries_) return false;
  return std::ranges::any_of(*entries_, [&](const auto& each) {
    return each.second.automatic && repays_opening(each.second.hint, seconds, bytes);
  });
}

void Hints::listed(std::span<const DeviceInfo> present) {
  const std::lock_guard lock(mutex_);
  load();
  // A device that is missing now may only be hidden from this process, so it stays.
  if (!entries_ || entries_->size() > most_devices_kept) entries_.emplace();
  for (const DeviceInfo& device : present)
    (*entries_)[key_of(device)].automatic = device.passed_over.empty();
  save();
}

DeviceHint Hints::of(const DeviceInfo& device) {
  const std::lock_guard lock(mutex_);
  load();
  return entries_ && entries_->contains(key_of(device)) ? entries_->at(key_of(device)).hint
                                                        : DeviceHint();
}

void Hints::learn(const DeviceInfo& device, const DeviceHint& measured) {
  const std::lock_guard lock(mutex_);
  load();
  if (!entries_ || !entries_->contains(key_of(device))) return;
  DeviceHint& kept = entries_->at(key_of(device)).hint;
  bool changed =
      update(kept.opening_seconds,
             // A driver is now and then several times slower to open than it will be again.
             std::min(measured.opening_seconds,
                      1.5 * known_or(kept.opening_seconds, usual_gpu.opening_seconds)));
  changed |= update(kept.bus_rate, measured.bus_rate);
  changed |= update(kept.speed, measured.speed);
  if (changed) save();
}

}  // namespace coexec::detail
