// What Options::log hears, and on which thread.
#include <gmock/gmock.h>

#include <thread>

#include "tests/runtime/every_role.hpp"

namespace coexec::test {
namespace {

using testing::Contains;
using testing::ContainsRegex;

std::vector<std::string> heard(Options options, unsigned verbosity) {
  std::vector<std::string> lines;
  options.verbosity = verbosity;
  options.log = [&, caller = std::this_thread::get_id()](Severity severity, std::string_view line) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    EXPECT_TRUE(severity == Severity::info || (severity == Severity::debug && verbosity > 1));
    lines.emplace_back(line);
  };
  EveryRole loop(Runtime(options), 2000, false);
  for (int pass = 0; pass < 3; ++pass) loop.run_and_check();
  return lines;
}

TEST(Verbosity, TellsOfTheDeviceItsBuildsAndTheSplit) {
  const Options options = uncached(on_device(Split::fixed(100)));
  EXPECT_THAT(heard(options, 0), testing::IsEmpty());
  const std::vector<std::string> lines = heard(options, 1);
  for (const char* news :
       {"is chosen", "opened .* memory", "built the program of advance", "100% on devices"})
    EXPECT_THAT(lines, Contains(ContainsRegex(news)).Times(1));
  EXPECT_THAT(heard(options, 2), Contains(ContainsRegex("100% on devices")).Times(3));
}

TEST(Verbosity, TellsWhyNoDeviceIsOpened) {
  Options options = on_cpu();
  EXPECT_THAT(heard(options, 1), Contains(ContainsRegex("the device is .none")));
  options.device = "auto";
  EXPECT_THAT(heard(options, 1), Contains(ContainsRegex("until enough work")));
  options.split = Split::fixed(0);
  EXPECT_THAT(heard(options, 1), Contains(ContainsRegex("share is 0")));
  options.split = Split::queue();
  EXPECT_THAT(heard(options, 1), Contains(ContainsRegex("a CPU driver must be named")));
  options.device = two_devices();
  options.processes = 2;
  EXPECT_THAT(heard(options, 1), Contains(ContainsRegex("another process has it")).Times(1));
}

TEST(Verbosity, WithoutALogTheLibraryIsSilent) {
  Options options = on_cpu();
  options.verbosity = 2;
  testing::internal::CaptureStderr();
  testing::internal::CaptureStdout();
  EveryRole(Runtime(options), 100, false).run_and_check();
  EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");
}

}  // namespace
}  // namespace coexec::test
