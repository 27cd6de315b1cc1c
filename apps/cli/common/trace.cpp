#include "apps/cli/common/trace.hpp"

#include <set>
#include <utility>

#include "apps/cli/common/outcome.hpp"

namespace coexec::cli {

void write_trace(table::OutputFile& file, std::span<const PassStats> passes) {
  constexpr std::array kinds{"compute", "upload", "download"};
  // An event at a time, since a long fit has millions.
  const char* before = R"({"traceEvents":[)";
  const auto event = [&](const char* phase, const std::string& name, std::size_t process,
                         std::size_t track, Json rest) {
    rest.update({{"ph", phase}, {"name", name}, {"pid", process}, {"tid", track}});
    file.write(std::exchange(before, ",\n") + to_text(rest, -1));
  };
  const auto named = [](const std::string& name) { return Json{{"args", {{"name", name}}}}; };
  const auto timed = [](double start, double seconds, const Json& details) {
    return Json{{"ts", std::round(1e9 * start) / 1e3},
                {"dur", std::round(1e9 * seconds) / 1e3},
                {"args", details}};
  };

  event("M", "process_name", 1, 1, named("Passes"));
  std::set<std::size_t> tracks;
  for (const PassStats& pass : passes) {
    event("X", pass.loop, 1, 1,
          timed(pass.start, pass.seconds,
                {{"device_share", pass.device_share}, {"planned_share", pass.planned_share}}));
    for (const Span& span : pass.spans) {
      const auto kind = static_cast<std::size_t>(span.kind);
      const std::size_t process = span.side + 2;
      // Perfetto takes a thread's number to be unique across processes.
      const std::size_t track = 10000 * process + (span.side == 0 ? span.worker : kind);
      if (tracks.insert(track).second) {
        event("M", "process_name", process, track, named(pass.sides.at(span.side).name));
        event("M", "thread_name", process, track,
              named(span.side == 0 ? "worker " + std::to_string(span.worker) : kinds.at(kind)));
      }
      event("X", span.kind == Span::Kind::compute ? pass.loop : kinds.at(kind), process, track,
            timed(span.start, span.seconds,
                  {{"first", span.items.begin}, {"count", span.items.size()}}));
    }
  }
  file.write("]}\n");
}

}  // namespace coexec::cli
