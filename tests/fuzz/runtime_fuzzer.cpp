// Feeds the runtime's parsers. The first byte chooses one of `parsers`, which gets the rest.
#include <coexec/coexec.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <set>

#include "runtime/base/process.hpp"
#include "runtime/device/hints.hpp"
#include "runtime/opencl/discovery.hpp"
#include "runtime/opencl/program_cache.hpp"
#include "tests/fuzz/fuzzing.hpp"

namespace coexec::fuzz {
namespace {

const std::array<DeviceInfo, 3> present{
    {{.name = "GeForce RTX 4090", .platform = "NVIDIA CUDA", .driver = "550"},
     {.name = "GeForce RTX 4090", .platform = "rusticl", .driver = "24"},
     {.name = "haswell", .platform = "PoCL", .driver = "3.1", .type = DeviceInfo::Type::cpu}}};

/// A runtime that takes its options must run each item once.
void c_options(std::string_view text) {
  std::string options(text.substr(0, text.find('\0')));
  // With little patience the thread that lists devices is abandoned, and would outlive this input.
  if (options.find("patience") != std::string::npos) options += " device=none";
  coexec_runtime* runtime = nullptr;
  const coexec_status status = coexec_runtime_create(nullptr, options.c_str(), &runtime);
  if (status != COEXEC_OK) return require(status == COEXEC_ERROR && runtime == nullptr);
  constexpr std::size_t items = 100;
  std::atomic<std::size_t> done = 0;
  const coexec_cpu_body count = [](void* user, std::size_t begin, std::size_t end,
                                   unsigned /*worker*/, int /*cold*/) {
    *static_cast<std::atomic<std::size_t>*>(user) += end - begin;
    return 0;
  };
  coexec_loop* loop = nullptr;
  require(coexec_loop_create(runtime, items, 3, count, &done, nullptr, &loop) == COEXEC_OK);
  require(coexec_loop_run(loop) == COEXEC_OK && done == items);
  coexec_loop_release(loop);
  coexec_runtime_release(runtime);
}

void device_list(std::string_view text) {
  accepts([&] {
    const std::vector<std::size_t> chosen = detail::select_devices(present, text, true);
    require(!chosen.empty() && std::ranges::max(chosen) < present.size());
    require(std::set(chosen.begin(), chosen.end()).size() == chosen.size());
  });
}

/// Whatever the file held, its hints are numbers, and the next run finds what this one learnt.
void hints_file(std::string_view text) {
  const detail::CacheFolder folder(".");
  write_file("devices", text);
  detail::Hints hints(folder);
  for (const double seconds : {0.3, 1.0, 1.9}) hints.worth_opening(seconds, 1 << 30);
  for (const DeviceInfo& device : present) {
    const detail::DeviceHint hint = hints.of(device);
    for (const double value : {hint.opening_seconds, hint.bus_rate, hint.speed})
      require(value >= 0 && std::isfinite(value));
  }
  hints.listed(present);
  hints.learn(present[0], {.opening_seconds = 0.5, .bus_rate = 1e10, .speed = 8});
  const double speed = detail::Hints(folder).of(present[0]).speed;
  require(speed > 6 && speed < 11);
}

/// The parts are a key, a binary, and what every file of the cache is then overwritten with.
void program_files(std::string_view text) {
  const std::string key(take_part(text));
  const std::string binary(take_part(text));
  const detail::ProgramCache cache(detail::CacheFolder("."));
  cache.store(key, binary);
  require(cache.load(key) == binary && cache.begin_build(key) == 0);
  for (const auto& file : std::filesystem::directory_iterator(".")) write_file(file.path(), text);
  // An entry that was sound for another binary would have to hold that binary's hash.
  const std::optional<std::string> loaded = cache.load(key);
  require(!loaded || text.starts_with(std::to_string(std::hash<std::string>()(*loaded)) + '\n'));
  cache.begin_build(key);
  cache.end_build(key);
  require(cache.begin_build(key) == 0);
  detail::ProgramCache(detail::CacheFolder("."), text.size()).store(key, binary);
}

/// The parts are a process's list of control groups, and what each file of limits holds.
void control_groups(std::string_view text) {
  const std::string_view list = take_part(text);
  // The kernel's own lists never lead out of the folder.
  if (list.find("..") != std::string_view::npos) return;
  const std::string membership = write_file("cgroup", list);
  std::filesystem::create_directory("job");
  for (const std::string name :
       {"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us", "memory.max", "memory.limit_in_bytes"})
    write_file("job/" + name, take_part(text));
  // Only that group has limits, so any list gives those or none.
  const auto limits = [&] {
    return std::pair(detail::cpu_quota(".", membership), detail::memory_quota(".", membership));
  };
  const auto [cores, bytes] = limits();
  write_file(membership, "0::/job\n");
  require((cores == 0 || cores == limits().first) && (bytes == 0 || bytes == limits().second));
}

/// A new one goes last, with seeds in seeds.py that start with its number.
constexpr std::array parsers{c_options, device_list, hints_file, program_files, control_groups};

}  // namespace

void run(std::string_view bytes) {
  const unsigned choice = take_choice(bytes);
  if (choice < parsers.size()) parsers[choice](bytes);
}

}  // namespace coexec::fuzz
