// A process for each side, and a track for each worker, or for a device's kernels and transfers.
#include <set>

#include <fmt/core.h>

#include "apps/cli/job.hpp"

namespace coexec::cli {

void write_trace(table::OutputFile& file, std::span<const PassStats> passes) {
  constexpr std::array kinds{"compute", "upload", "download"};
  std::set<std::pair<std::size_t, std::size_t>> named;
  const auto name = [&](const char* what, std::size_t process, std::size_t track,
                        const std::string& text) {
    file.write(fmt::format(
        ",\n{{\"ph\":\"M\",\"name\":\"{}\",\"pid\":{},\"tid\":{},\"args\":{{\"name\":{}}}}}", what,
        process, track, to_text(text)));
  };
  const auto bar = [&](std::string_view text, std::size_t process, std::size_t track, double start,
                       double seconds, const std::string& details) {
    file.write(
        fmt::format(",\n{{\"ph\":\"X\",\"name\":\"{}\",\"pid\":{},\"tid\":{},\"ts\":{:.3f},\"dur\":"
                    "{:.3f},\"args\":{{{}}}}}",
                    text, process, track, 1e6 * start, 1e6 * seconds, details));
  };

  file.write(
      R"({"traceEvents":[{"ph":"M","name":"process_name","pid":1,"args":{"name":"Passes"}})");
  for (const PassStats& pass : passes) {
    bar(pass.loop, 1, 1, pass.start, pass.seconds,
        fmt::format(R"("device_share":{},"planned_share":{})", pass.device_share,
                    pass.planned_share));
    for (const Span& span : pass.spans) {
      const auto kind = static_cast<std::size_t>(span.kind);
      const std::size_t process = span.side + 2;
      // Perfetto takes a thread's number to be unique across processes.
      const std::size_t track = 10000 * process + (span.side == 0 ? span.worker : kind);
      if (named.emplace(process, track).second) {
        name("process_name", process, track, pass.sides.at(span.side).name);
        name("thread_name", process, track,
             span.side == 0 ? fmt::format("worker {}", span.worker) : kinds.at(kind));
      }
      bar(span.kind == Span::Kind::compute ? pass.loop : kinds.at(kind), process, track, span.start,
          span.seconds,
          fmt::format(R"("first":{},"count":{})", span.items.begin, span.items.size()));
    }
  }
  file.write("]}\n");
}

}  // namespace coexec::cli
