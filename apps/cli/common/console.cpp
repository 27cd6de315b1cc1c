#include "apps/cli/common/console.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "apps/cli/report/words.hpp"

namespace coexec::cli {
namespace {

std::FILE* const results = stdout;

void log(spdlog::level::level_enum level, const char* pattern, std::string_view message) {
  spdlog::logger logger("coexec", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger.set_level(level);
  logger.set_pattern(pattern);
  show_progress({});
  logger.log(level, printable(message));
}

}  // namespace

void say(Severity severity, std::string_view message) {
  constexpr std::array levels{spdlog::level::info, spdlog::level::warn, spdlog::level::info,
                              spdlog::level::debug};
  log(levels.at(static_cast<std::size_t>(severity)),
      severity == Severity::notice ? "%n: %v" : "%n: %l: %v", message);
}

void say_error(std::string_view message) { log(spdlog::level::err, "%n: %l: %v", message); }

void show_progress(std::string_view text) {
  using namespace std::chrono_literals;
  static const bool terminal = isatty(STDERR_FILENO) != 0;
  static auto last = std::chrono::steady_clock::now();
  static bool shown = false;
  const auto now = std::chrono::steady_clock::now();
  if (!terminal || (text.empty() ? !shown : now - last < 100ms)) return;
  fmt::print(stderr, "\r\033[K{}", text);
  last = now;
  shown = !text.empty();
}

// The GNU C library allows this. Descriptor 1 stays as it is, for an output named /dev/stdout.
void divert_libraries_output() { stdout = stderr; }

void print(std::string_view text) {
  show_progress({});
  if (std::fwrite(text.data(), 1, text.size(), results) != text.size() ||
      std::fflush(results) != 0) {
    throw Error("cannot write to standard output: " + std::generic_category().message(errno));
  }
}

std::string printable(std::string_view text) {
  std::string safe(text);
  std::ranges::replace_if(
      safe, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }, ' ');
  return safe;
}

std::string tabulate(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], report::width_of(row[i]));
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      text += std::string(widths[i] - report::width_of(row[i]) + (i > 0 ? 2 : 0), ' ') +
              printable(row[i]);
    }
    text += '\n';
  }
  return text;
}

}  // namespace coexec::cli
