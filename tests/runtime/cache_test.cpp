// What one run leaves for the next: built programs, and hints about the devices.
#include <fstream>
#include <thread>

#include "runtime/device/hints.hpp"
#include "runtime/opencl/program_cache.hpp"
#include "tests/runtime/every_role.hpp"
#include "tests/support/opencl_shim.hpp"

namespace coexec::test {
namespace {

using detail::CacheFolder;
using detail::Hints;

/// How many programs a run with this cache has to compile.
std::size_t compilations_with(const std::string& directory) {
  Options options = on_device(Split::fixed(100));
  options.program_cache = directory;
  const Fault meter;
  EXPECT_EQ(EveryRole(Runtime(options), 100, false).run_and_check().device_share, 100);
  return meter.compilations();
}

std::vector<std::filesystem::path> programs_in(const TemporaryFolder& cache) {
  std::vector<std::filesystem::path> programs;
  for (const auto& entry : std::filesystem::directory_iterator(cache.path())) {
    if (std::isdigit(entry.path().filename().native()[0]) != 0) programs.push_back(entry);
  }
  return programs;
}

TEST(ProgramCache, SavesABuildAndSurvivesDamage) {
  const TemporaryFolder cache;
  EXPECT_EQ(compilations_with(cache.path()), 1);
  EXPECT_EQ(compilations_with(cache.path()), 0);
  const std::filesystem::path entry = programs_in(cache).at(0);
  std::fstream(entry).seekp(-100, std::ios::end) << "damage";
  EXPECT_EQ(compilations_with(cache.path()), 1);
  std::filesystem::resize_file(entry, std::filesystem::file_size(entry) / 2);
  EXPECT_EQ(compilations_with(cache.path()), 1);
  EXPECT_EQ(compilations_with(cache.path()), 0);
}

TEST(ProgramCache, OneThatCannotBeWrittenIsHarmless) {
  const TemporaryFolder folder;
  EXPECT_EQ(compilations_with(folder.write("a file", "") + "/cache"), 1);
}

TEST(ProgramCache, KeepsToItsSizeByDroppingWhatWasUsedLongestAgo) {
  const TemporaryFolder folder;
  const std::string theirs = folder.write("notes.txt", std::string(5000, 'x'));
  const detail::ProgramCache cache(CacheFolder(folder.path()), 3500);
  const std::string binary(1000, 'b');
  const auto an_hour_passes = [&] {
    for (const auto& entry : std::filesystem::directory_iterator(folder.path()))
      last_write_time(entry, entry.last_write_time() - std::chrono::hours(1));
  };
  for (const char* key : {"a", "b", "c", "d"}) {
    cache.store(key, binary);
    an_hour_passes();
    EXPECT_EQ(cache.load("a"), binary);
    an_hour_passes();
  }
  EXPECT_EQ(programs_in(folder).size(), 3);
  EXPECT_FALSE(cache.load("b"));
  EXPECT_TRUE(std::filesystem::exists(theirs));
}

TEST(ProgramCache, RemovesTheDraftsOfRunsThatWereKilled) {
  const TemporaryFolder folder;
  const std::string stale = folder.write("coexec-draft-a1B2c3", "half");
  const std::string theirs = folder.write("draft-thesis", "whole");
  for (const auto& entry : std::filesystem::directory_iterator(folder.path()))
    last_write_time(entry, entry.last_write_time() - std::chrono::hours(2));
  const std::string being_written = folder.write("coexec-draft-d4E5f6", "half");
  detail::ProgramCache(CacheFolder(folder.path())).store("key", "binary");
  EXPECT_FALSE(std::filesystem::exists(stale));
  EXPECT_TRUE(std::filesystem::exists(theirs));
  EXPECT_TRUE(std::filesystem::exists(being_written));
}

TEST(ProgramCache, AJobThatEndsBeforeItsBuildWaitsOnlyIfThatHasHappenedBefore) {
  const TemporaryFolder cache;
  Options options = on_device(Split::automatic());
  options.wait_for_devices = false;
  options.program_cache = cache.path();
  // Returns whether the program was there when the job had ended.
  const auto run = [&](const TemporaryFolder* copy_at_the_end) {
    std::atomic<bool> building = false;
    std::atomic<bool> ended = false;
    const Runtime runtime(options);
    const Hook hook(Hook::Before::build, [&] {
      building = true;
      poll_until([&] { return ended.load(); }, 500);
    });
    {
      EveryRole loop(runtime, 100, false);
      while (!building) loop.run_and_check();
      if (copy_at_the_end != nullptr) copy(cache.path(), copy_at_the_end->path());
    }
    runtime.finish_builds();
    const bool built = !programs_in(cache).empty();
    ended = true;
    return built;
  };
  // The copy is the folder as a process that exits at once would leave it.
  const TemporaryFolder cut_short;
  EXPECT_FALSE(run(&cut_short));
  remove_all(cache.path());
  copy(cut_short.path(), cache.path());
  EXPECT_TRUE(run(nullptr));
}

const DeviceInfo card{.name = "A card", .platform = "Its platform", .driver = "1.0"};

void remember(const TemporaryFolder& cache, const detail::DeviceHint& hint) {
  Hints hints{CacheFolder(cache.path())};
  hints.listed({&card, 1});
  hints.learn(card, hint);
}

bool opens_for(const TemporaryFolder& cache, double seconds, std::size_t bytes = 0) {
  return Hints(CacheFolder(cache.path())).worth_opening(seconds, bytes);
}

TEST(Hints, EachFigureBearsOnWhetherADeviceIsOpened) {
  const TemporaryFolder cache;
  EXPECT_FALSE(opens_for(cache, 0.5));
  remember(cache, {.opening_seconds = 0.2, .bus_rate = 40e9, .speed = 30});
  EXPECT_TRUE(opens_for(cache, 0.5, 1e9));
  remember(cache, {.bus_rate = 1e9});
  EXPECT_FALSE(opens_for(cache, 0.5, 1e9));
  EXPECT_TRUE(opens_for(cache, 0.5));
  remember(cache, {.speed = 1});
  EXPECT_FALSE(opens_for(cache, 0.5));
  remember(cache, {.opening_seconds = 5});
  EXPECT_TRUE(opens_for(cache, 1));
  remember(cache, {.opening_seconds = 5});
  EXPECT_FALSE(opens_for(cache, 1));
}

TEST(Hints, NeitherAgeNorAHiddenDeviceKeepsOneShut) {
  const TemporaryFolder cache;
  Hints(CacheFolder(cache.path())).listed({});
  EXPECT_FALSE(opens_for(cache, 1));
  const std::filesystem::path file = cache.path() / "devices";
  last_write_time(file, last_write_time(file) - std::chrono::hours(1));
  EXPECT_TRUE(opens_for(cache, 1));

  remember(cache, {.opening_seconds = 0.2, .speed = 30});
  Hints(CacheFolder(cache.path())).listed({});
  EXPECT_TRUE(opens_for(cache, 0.5));
}

TEST(Hints, AreForOneDriverOfOneDevice) {
  const TemporaryFolder cache;
  remember(cache, {.speed = 30});
  DeviceInfo updated = card;
  updated.driver = "2.0";
  Hints hints{CacheFolder(cache.path())};
  EXPECT_EQ(hints.of(card).speed, 30);
  hints.listed({&updated, 1});
  EXPECT_EQ(hints.of(updated).speed, 0);
}

TEST(Hints, ANegativeFigureMeansThatTheFileIsDamaged) {
  for (const char* figures : {"-1 1e10 4", "1 -1e10 4", "1 1e10 -4"}) {
    const TemporaryFolder cache;
    const CacheFolder folder(cache.path());
    remember(cache, {0.5, 2e9, 7});
    std::string text = folder.read("devices", 1000);
    const std::string_view sound = "0.5 2e+09 7";
    folder.write("devices", text.replace(text.find(sound), sound.size(), figures));
    EXPECT_EQ(Hints(folder).of(card).speed, 0) << figures;
  }
}

TEST(Hints, ARunLeavesThemAndNoneCanMisleadTheNextFar) {
  const TemporaryFolder cache;
  Options options = on_device(Split::automatic(), MemoryKind::copy);
  options.program_cache = cache.path();
  const std::vector<int> data(std::size_t{16} << 20);
  const auto run = [&] {
    const Runtime runtime(options);
    std::atomic<std::size_t> on_cpu = 0;
    const auto slow = [&](Range items) {
      on_cpu += items.size();
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    };
    Loop loop = runtime.loop(
        256, slow,
        Runtime::callback({runtime.input(data, 65536)}, [](const Launch&) { return nullptr; }),
        {.chunk = 1});
    loop.expect(100);
    const PassStats stats = loop.run();
    EXPECT_EQ(stats.sides[1].items + on_cpu, 256);
    EXPECT_GT(stats.device_share, 50);
  };
  run();
  const DeviceInfo info = devices().at(std::stoul(device()));
  const detail::DeviceHint hint = Hints(CacheFolder(cache.path())).of(info);
  EXPECT_GT(hint.opening_seconds, 0);
  EXPECT_GT(hint.bus_rate, 1e6);
  EXPECT_GT(hint.speed, 2);

  const std::string heading = "automatic opening_seconds bus_rate speed device\n";
  const std::string key = info.platform + ", " + info.driver + ", " + info.name + "\n";
  for (const std::string& text :
       {std::string(), std::string(100000, '\xff'), heading + "1 0.2",
        heading + "1 nan inf x " + key, heading + "1 -1 -1 -1 " + key,
        heading + "1 1e300 1e-300 1e-300 " + key, heading + "1 1e-300 1e300 1e300 " + key}) {
    SCOPED_TRACE(text.substr(0, 100));
    cache.write("devices", text);
    EXPECT_FALSE(opens_for(cache, 0.2));
    EXPECT_TRUE(opens_for(cache, 2.5));
    run();
  }
  remove(cache.path() / "devices");
  create_directory(cache.path() / "devices");
  run();
}

}  // namespace
}  // namespace coexec::test
