// Adding flags to a command, and the flags that several commands have.
#pragma once

#include <CLI/CLI.hpp>

#include "apps/cli/values.hpp"

namespace coexec::cli {

using Text = const std::string&;

/// Adds flags to one command, under one heading of its help.
class Flags {
 public:
  Flags(CLI::App& command, std::string heading) : command_(command), heading_(std::move(heading)) {}

  CLI::Option* value(Text name, Text type, Text help, const std::function<void(Text)>& read) const {
    const auto checked = [name, read](Text text) {
      try {
        read(text);
      } catch (const UsageError& error) {
        throw UsageError(name + " " + text + ": " + error.what());
      }
    };
    return command_.add_option_function<std::string>(name, checked, help)
        ->type_name(type)
        ->group(heading_)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  }
  CLI::Option* text(Text name, Text type, Text help, std::string& target) const {
    return value(name, type, help, [&target](Text given) {
      if (given.empty()) throw UsageError("it cannot be empty");
      target = given;
    });
  }
  CLI::Option* count(Text name, Text help, std::size_t& target, std::size_t least = 1) const {
    return value(name, "N", help,
                 [&target, least](Text given) { target = whole_number(given, least); });
  }
  void seed(Text help, std::uint64_t& target) const {
    value("--seed", "S", help, [&target](Text given) { target = whole_number(given, 0, ~0ULL); });
  }
  CLI::Option* toggle(Text name, Text help, const std::function<void()>& set) const {
    return command_.add_flag_callback(name, set, help)->group(heading_);
  }

 private:
  CLI::App& command_;
  std::string heading_;
};

inline void add_json(const Flags& flags, Arguments& into) {
  flags.toggle("--json", "Print a JSON report in place of the summary", [&] { into.json = true; });
}

inline void add_runtime_flags(CLI::App& command, Arguments& into) {
  const Flags flags(command, "Sharing the work (none of these changes the result)");
  Options& runtime = into.runtime;
  flags.value("--split", "auto|queue|0..100", "The policy, or the devices' share in percent",
              [&](Text text) { runtime.split = split_value(text); });
  flags.text("--device", "auto|none|LIST", "Numbers from `coexec devices`, or parts of names",
             runtime.device);
  flags.value("--threads", "N", "CPU workers (default: the cores allowed)", [&](Text text) {
    runtime.threads = static_cast<unsigned>(whole_number(text, 1, 4096));
  });
  flags.count("--chunk", "Rows in a chunk", runtime.chunk);
  flags.value("--kernel", "PATH", "auto; plain, the definition alone; a device's tensor or clblast",
              [&](Text text) {
                into.kernel = one_of<Kernel>(text, {{"auto", Kernel::automatic},
                                                    {"plain", Kernel::plain},
                                                    {"tensor", Kernel::tensor},
                                                    {"clblast", Kernel::clblast}});
              });
  flags.value("--memory", "auto|svm|mapped|copy", "How arrays reach a device", [&](Text text) {
    runtime.memory = one_of<MemoryKind>(text, {{"auto", MemoryKind::automatic},
                                               {"svm", MemoryKind::svm},
                                               {"mapped", MemoryKind::mapped},
                                               {"copy", MemoryKind::copy}});
  });
  flags.value("--device-memory", "SIZE", "The most to allocate on a device, such as 512M",
              [&](Text text) { runtime.device_memory = byte_size(text); });
  flags.value("--host-memory", "SIZE", "The most memory to use; the rest goes through files",
              [&](Text text) { runtime.host_memory = byte_size(text); });
}

inline void add_input_flags(CLI::App& command, Arguments& into) {
  const Flags flags(command, "Reading the input");
  table::ReadOptions& read = into.read;
  flags.text("--columns", "LIST", "Use these: names, numbers from 1, and ranges", read.columns);
  flags.text("--ignore", "LIST", "Leave these out", read.ignore);
  flags.toggle("--drop-missing", "Skip incomplete rows; their label is -1",
               [&] { read.drop_missing = true; });
  flags.value("--precision", "auto|f32|f64", "The type of the arithmetic", [&](Text text) {
    using table::Precision;
    read.precision = one_of<Precision>(
        text, {{"auto", Precision::automatic}, {"f32", Precision::f32}, {"f64", Precision::f64}});
  });
  flags.toggle("--header", "The first line names the columns", [&] { read.header = true; })
      ->excludes(flags.toggle("--no-header", "It does not", [&] { read.header = false; }));
  flags.value("--delimiter", ",|;|tab|space", "What separates fields", [&](Text text) {
    read.delimiter = one_of<char>(text, {{",", ','},
                                         {";", ';'},
                                         {"|", '|'},
                                         {":", ':'},
                                         {"tab", '\t'},
                                         {"\t", '\t'},
                                         {"space", ' '},
                                         {" ", ' '}});
  });
  flags.value("--decimal", ".|,", "The decimal mark", [&](Text text) {
    read.decimal = one_of<char>(text, {{".", '.'}, {",", ','}});
  });
}

inline void add_geometry_flags(const Flags& flags, Arguments& into) {
  flags.value("--metric", "euclidean|cosine", "cosine scales rows and centroids to unit length",
              [&](Text text) {
                into.metric = one_of<Metric>(
                    text, {{"euclidean", Metric::euclidean}, {"cosine", Metric::cosine}});
              });
  flags.toggle("--standardize", "Scale columns to unit variance", [&] { into.standardize = true; });
}

inline void add_reports(const Flags& flags, Arguments& into) {
  flags.text("--trace", "OUT.json", "A timeline of chunks and transfers, for Perfetto", into.trace);
  add_json(flags, into);
}

}  // namespace coexec::cli
