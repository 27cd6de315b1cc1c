#include "apps/cli/arguments.hpp"

#include <CLI/CLI.hpp>

#include "apps/cli/values.hpp"

namespace coexec::cli {
namespace {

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

void add_json(const Flags& flags, Arguments& into) {
  flags.toggle("--json", "Print a JSON report in place of the summary", [&] { into.json = true; });
}

void add_runtime_flags(CLI::App& command, Arguments& into) {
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
  flags.value("--kernel", "auto|plain", "plain is the definition alone: no filter, no bounds",
              [&](Text text) {
                into.kmeans.kernel = one_of<kmeans::Kernel>(
                    text, {{"auto", kmeans::Kernel::automatic}, {"plain", kmeans::Kernel::plain}});
              });
  flags.value("--memory", "auto|svm|mapped|copy", "How arrays reach a device", [&](Text text) {
    runtime.memory = one_of<MemoryKind>(text, {{"auto", MemoryKind::automatic},
                                               {"svm", MemoryKind::svm},
                                               {"mapped", MemoryKind::mapped},
                                               {"copy", MemoryKind::copy}});
  });
  flags.value("--device-memory", "SIZE", "The most to allocate on a device, such as 512M",
              [&](Text text) { runtime.device_memory = byte_size(text); });
}

void add_input_flags(CLI::App& command, Arguments& into) {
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

void add_geometry_flags(const Flags& flags, Arguments& into) {
  flags.value("--metric", "euclidean|cosine", "cosine scales rows and centroids to unit length",
              [&](Text text) {
                into.kmeans.metric = one_of<kmeans::Metric>(
                    text,
                    {{"euclidean", kmeans::Metric::euclidean}, {"cosine", kmeans::Metric::cosine}});
              });
  flags.toggle("--standardize", "Scale columns to unit variance", [&] { into.standardize = true; });
}

void add_label_outputs(const Flags& flags, Arguments& into) {
  flags.text("--labels", "OUT", "Each row's cluster, from 0", into.labels);
  flags.text("--annotate", "OUT.csv", "The input's rows, each with its cluster", into.annotate);
  flags.text("--trace", "OUT.json", "A timeline of chunks and transfers, for Perfetto", into.trace);
  add_json(flags, into);
}

void add_kmeans(CLI::App& app, Arguments& into) {
  CLI::App& command = *app.add_subcommand("kmeans", "Cluster the rows of a file");
  command.add_option("FILE", into.input, "Text or binary; - for standard input")->required();
  kmeans::Options& options = into.kmeans;
  const Flags flags(command, "Clustering");
  flags
      .value("-k", "K", "Clusters. With a range such as 2..20, the best silhouette wins",
             [&](Text text) { into.ks = k_values(text); })
      ->required();
  flags.value("--init", "METHOD|FILE",
              "auto, kmeans++, kmeans-parallel, random, first, or centroids", [&](Text text) {
                using kmeans::Init;
                try {
                  options.init = one_of<Init>(text, {{"auto", Init::automatic},
                                                     {"kmeans++", Init::plus_plus},
                                                     {"k-means++", Init::plus_plus},
                                                     {"kmeans-parallel", Init::parallel},
                                                     {"random", Init::random},
                                                     {"first", Init::first}});
                } catch (const UsageError& error) {
                  if (text.find_first_of("./") == std::string::npos && !std::ifstream(text)) {
                    throw UsageError(error.what() + std::string(", or a file"));
                  }
                  into.init_file = text;
                }
              });
  flags.seed("For every random choice (default 0)", options.seed);
  flags.count("--n-init", "Starts; the least inertia wins (default 1)", options.starts);
  flags.count("--max-iter", "The most iterations (default 300)", options.max_iterations, 0);
  flags.value("--tol", "T", "Stop at this movement, relative to the variance (default 1e-4)",
              [&](Text text) { options.tolerance = real_number(text, 0, 1e300); });
  flags.value("--iterations", "N", "Run exactly this many",
              [&](Text text) { options.iterations = whole_number(text, 0); });
  flags.text("--weights", "FILE", "One weight for each row", into.weights);
  flags.count("--sample", "Fit on this many random rows, then label all", options.sample);
  add_geometry_flags(flags, into);
  flags.toggle("--no-prune", "Keep no bounds between passes", [&] { options.prune = false; });

  const Flags outputs(command, "Outputs (the format follows the extension)");
  outputs.text("--centroids", "OUT", "The centroids, in the input's units", into.centroids);
  outputs.text("--model", "OUT.json", "A model for `coexec predict`", into.model);
  outputs.text("--report", "OUT.html", "A page of plots", into.report);
  add_label_outputs(outputs, into);
  add_input_flags(command, into);
  add_runtime_flags(command, into);
  command.footer(R"(Examples:
  coexec kmeans sales.csv -k 5 --standardize --annotate clusters.csv
  coexec kmeans points.npy -k 2..20 --report report.html
  coexec kmeans vectors.fvecs -k 1024 --metric cosine --model model.json)");
}

void add_predict(CLI::App& app, Arguments& into) {
  CLI::App& command = *app.add_subcommand("predict", "Label rows with a saved model");
  command.add_option("MODEL", into.model, "From `coexec kmeans --model`")->required();
  command.add_option("FILE", into.input, "Text or binary; - for standard input")->required();
  add_geometry_flags({command, "The model decides these; if given, they must agree with it"}, into);
  add_label_outputs({command, "Outputs"}, into);
  add_input_flags(command, into);
  add_runtime_flags(command, into);
  command.footer("Example:\n  coexec predict model.json new.csv --labels labels.txt");
}

void add_sweep(CLI::App& app, Arguments& into) {
  CLI::App& command = *app.add_subcommand("sweep", "Time a job over a grid of options");
  command.add_option("CONFIG", into.input, "A JSON file, such as those in configs/")->required();
  const Flags flags(command, "Options");
  flags.text("--out", "DIR", "For results.csv, results.json and report.html", into.output)
      ->required();
  add_json(flags, into);
  add_geometry_flags(flags, into);
  add_input_flags(command, into);
  add_runtime_flags(command, into);
  command.footer(
      "Flags override the config's options.\n\nExample:\n  coexec sweep configs/split.json --out "
      "results");
}

void add_generate(CLI::App& app, Arguments& into) {
  CLI::App& command = *app.add_subcommand("generate", "Write random rows that form blobs");
  const Flags flags(command, "Options");
  flags.count("--rows", "Rows", into.generated.rows)->required();
  flags.count("--dims", "Columns", into.generated.dims)->required();
  flags.count("--blobs", "Blobs (default 16); 0 gives uniform data", into.generated.blobs, 0);
  flags.seed("The same seed gives the same file (default 0)", into.generated.seed);
  flags.text("--output", "OUT", "The format follows the extension", into.output)->required();
  flags.value("--precision", "f32|f64", "The type of the values", [&](Text text) {
    using table::Precision;
    into.read.precision = one_of<Precision>(
        text, {{"auto", Precision::f32}, {"f32", Precision::f32}, {"f64", Precision::f64}});
  });
  add_json(flags, into);
  command.footer("Example:\n  coexec generate --rows 1000000 --dims 34 --output points.npy");
}

void describe(CLI::App& app, Arguments& into) {
  app.name("coexec")->description("Exact k-means on the CPU and OpenCL devices at once.");
  app.set_version_flag("--version", "coexec " COEXEC_VERSION);
  app.get_formatter()->column_width(34);
  app.require_subcommand(0, 1);
  add_kmeans(app, into);
  add_predict(app, into);
  add_sweep(app, into);
  add_generate(app, into);
  CLI::App& devices = *app.add_subcommand("devices", "List the OpenCL devices");
  add_json({devices, "Options"}, into);
  devices.footer("Example:\n  coexec devices --json");
  app.footer(R"(Examples:
  coexec kmeans data.csv -k 8 --labels labels.txt
  coexec kmeans --help)");
}

}  // namespace

Arguments parse_arguments(std::vector<std::string> words) {
  Arguments arguments;
  CLI::App app;
  describe(app, arguments);
  std::ranges::reverse(words);
  try {
    app.parse(std::move(words));
  } catch (const CLI::Success& answer) {
    std::ostringstream text;
    app.exit(answer, text, text);
    throw Answer{text.str()};
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (app.get_subcommands().empty()) {
    throw UsageError("choose a command: kmeans, predict, sweep, generate or devices");
  }

  const CLI::App& command = *app.get_subcommands().front();
  arguments.command = command.get_name();
  for (const CLI::Option* option : command.get_options()) {
    if (option->count() == 0 || option->get_lnames().empty()) continue;
    const std::string& name = option->get_lnames().front();
    const bool takes_value = option->get_expected_min() > 0;
    arguments.given.emplace_back(name,
                                 "--" + name + (takes_value ? "=" + option->results().back() : ""));
  }
  arguments.runtime.trace = !arguments.trace.empty();
  return arguments;
}

std::optional<bool> flag_takes_value(const std::string& command, const std::string& name) {
  Arguments unused;
  CLI::App app;
  describe(app, unused);
  const CLI::Option* option =
      app.get_subcommand(command)->get_option_no_throw((name.size() == 1 ? "-" : "--") + name);
  if (option == nullptr || name == "help" || name == "h") return std::nullopt;
  return option->get_expected_min() > 0;
}

}  // namespace coexec::cli
