#include "apps/cli/common/job_options.hpp"

namespace coexec::cli {
namespace {

void add_input_flags(const Flags& flags, table::ReadOptions& read) {
  using table::Precision;
  flags.text("--columns", "LIST", "Use these: names, numbers from 1, and ranges; or a tensor",
             read.columns);
  flags.text("--ignore", "LIST", "Leave these out", read.ignore);
  flags.text("--id-column", "COL", "Not data, but ids to carry into text and Parquet outputs",
             read.id);
  flags.toggle("--drop-missing", "Skip incomplete rows; their label is -1",
               [&] { read.drop_missing = true; });
  flags.choice("--precision", "auto|f32|f64", "The type of the arithmetic", read.precision,
               {{"auto", Precision::automatic}, {"f32", Precision::f32}, {"f64", Precision::f64}});
  flags.toggle("--header", "The first line names the columns", [&] { read.header = true; })
      ->excludes(flags.toggle("--no-header", "It does not", [&] { read.header = false; }));
  flags.choice("--delimiter", ",|;|tab|space", "What separates fields", read.delimiter,
               {{",", ','},
                {";", ';'},
                {"|", '|'},
                {":", ':'},
                {"tab", '\t'},
                {"\t", '\t'},
                {"space", ' '},
                {" ", ' '}});
  flags.choice("--decimal", ".|,", "The decimal mark; the other groups thousands", read.decimal,
               {{".", '.'}, {",", ','}});
  flags.toggle("--quotes", "A quoted field may always span lines", [&] { read.quotes = true; })
      ->excludes(flags.toggle("--no-quotes", "Quotes are only text", [&] { read.quotes = false; }));
  flags.toggle("--comments", "Skip every line that starts with #", [&] { read.comments = true; });
}

void add_runtime_flags(const Flags& flags, Options& runtime, Kernel& kernel) {
  const auto take_split = [&](Text text) {
    runtime.split = text == "auto"    ? Split::automatic()
                    : text == "queue" ? Split::queue()
                                      : Split::fixed(std::strtod(text.c_str(), nullptr));
  };
  flags.value("--split", "auto|queue|0..100", "The policy, or the devices' share in percent",
              take_split,
              wanting("auto, queue, or a share from 0 to 100",
                      CLI::IsMember({"auto", "queue"}) | real_number(0, 100)));
  flags.text("--device", "auto|none|LIST", "Numbers from `coexec devices`, or parts of names",
             runtime.device);
  flags.count("--threads", "CPU workers (default: the cores allowed)", runtime.threads,
              whole_number(1, 4096));
  flags.count("--chunk", "Rows in a chunk", runtime.chunk);
  flags.choice("--kernel", "PATH",
               "auto; plain, the definition alone; a device's tensor or clblast", kernel,
               {{"auto", Kernel::automatic},
                {"plain", Kernel::plain},
                {"tensor", Kernel::tensor},
                {"clblast", Kernel::clblast}});
  flags.choice("--memory", "auto|svm|mapped|copy", "How arrays reach a device", runtime.memory,
               {{"auto", MemoryKind::automatic},
                {"svm", MemoryKind::svm},
                {"mapped", MemoryKind::mapped},
                {"copy", MemoryKind::copy}});
  flags.size("--device-memory", "The most to allocate on a device, such as 512M",
             runtime.device_memory);
  flags.size("--host-memory", "The most memory to use; the rest goes through files",
             runtime.host_memory);
}

}  // namespace

void JobOptions::add_inputs(CLI::App& command) {
  command
      .add_option("FILE", input,
                  "Text, Parquet or binary; a folder of shards; - for standard input")
      ->required();
  command.add_option("MORE", more_inputs, "Further ones with the same columns, whose rows follow");
}

std::vector<std::string> JobOptions::inputs(std::vector<std::string> before) const {
  before.push_back(input);
  before.insert(before.end(), more_inputs.begin(), more_inputs.end());
  return before;
}

void JobOptions::add_geometry_flags(const Flags& flags) {
  flags.choice("--metric", "euclidean|cosine", "cosine scales rows and centroids to unit length",
               metric, {{"euclidean", Metric::euclidean}, {"cosine", Metric::cosine}});
  flags.toggle("--standardize", "Scale columns to unit variance", [this] { standardize = true; });
}

void JobOptions::add_common_flags(CLI::App& command) {
  const std::string sharing = "Sharing the work (none of these changes the result)";
  add_input_flags({command, "Reading the input"}, read);
  add_runtime_flags({command, sharing}, runtime, kernel);
  command
      .add_flag("-v,--verbose", runtime.verbosity,
                "Log devices, builds, kernels and the split; -vv, every pass")
      ->group(sharing);
}

}  // namespace coexec::cli
