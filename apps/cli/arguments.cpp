#include "apps/cli/arguments.hpp"

#include "apps/cli/flags.hpp"

namespace coexec::cli {
namespace {

void add_label_outputs(const Flags& flags, Arguments& into) {
  flags.text("--labels", "OUT", "Each row's cluster, from 0", into.labels);
  flags.text("--annotate", "OUT.csv", "The input's rows, each with its cluster", into.annotate);
  add_reports(flags, into);
}

void add_shards(CLI::App& command, Arguments& into) {
  command.add_option("MORE", into.more_inputs,
                     "Further files with the same columns, whose rows follow");
}

void add_kmeans(CLI::App& app, Arguments& into) {
  CLI::App& command = *app.add_subcommand("kmeans", "Cluster the rows of a file");
  command.add_option("FILE", into.input, "Text or binary; - for standard input")->required();
  add_shards(command, into);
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
  const Flags stopping(command, "Stopping and going on");
  stopping.text("--checkpoint", "FILE", "Save the fit here now and then, and on SIGINT or SIGTERM",
                into.checkpoint);
  stopping
      .value("--checkpoint-every", "SECONDS", "How often (default 30)",
             [&](Text text) { into.checkpoint_seconds = real_number(text, 0.001, 1e6); })
      ->needs("--checkpoint");
  stopping
      .toggle("--resume", "Go on from the checkpoint, if there is one", [&] { into.resume = true; })
      ->needs("--checkpoint");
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
  add_shards(command, into);
  add_geometry_flags({command, "The model decides these; if given, they must agree with it"}, into);
  add_label_outputs({command, "Outputs"}, into);
  add_input_flags(command, into);
  add_runtime_flags(command, into);
  command.footer("Example:\n  coexec predict model.json new.csv --labels labels.txt");
}

void add_knn(CLI::App& app, Arguments& into) {
  CLI::App& command = *app.add_subcommand("knn", "Find exact nearest neighbours, and classify");
  command.add_option("BASE", into.input, "The rows to search")->required();
  command.add_option("QUERIES", into.queries,
                     "Without them, each row is searched against the others");
  const Flags flags(command, "Searching");
  flags.count("-k", "Neighbours", into.neighbours)->required();
  flags.text("--label-column", "COL", "Classify by a vote of the neighbours' labels",
             into.read.label);
  add_geometry_flags(flags, into);
  const Flags outputs(command, "Outputs (the format follows the extension)");
  outputs.text("--indices", "OUT", "Each query's neighbours, nearest first, from 0", into.indices);
  outputs.text("--distances", "OUT", "Their distances", into.distances);
  outputs.text("--predictions", "OUT", "Each query's label", into.predictions)
      ->needs("--label-column");
  add_reports(outputs, into);
  add_input_flags(command, into);
  add_runtime_flags(command, into);
  command.footer(R"(Examples:
  coexec knn base.fvecs queries.fvecs -k 100 --indices truth.ivecs
  coexec knn train.csv test.csv -k 5 --label-column species --standardize)");
}

void add_outliers(CLI::App& app, Arguments& into) {
  CLI::App& command =
      *app.add_subcommand("outliers", "Find the rows farthest from their neighbours");
  command.add_option("FILE", into.input, "Text or binary; - for standard input")->required();
  const Flags flags(command, "Searching");
  flags.count("-k", "Neighbours", into.neighbours)->required();
  flags.count("--top", "Outliers to find (default 10)", into.outliers.top);
  flags.value(
      "--score", "kth|mean", "The distance to the kth neighbour, or the mean to all k",
      [&](Text text) {
        using outliers::Score;
        into.outliers.score = one_of<Score>(text, {{"kth", Score::kth}, {"mean", Score::mean}});
      });
  flags.seed("For the order of the scan; it changes only the time", into.outliers.seed);
  add_geometry_flags(flags, into);
  const Flags outputs(command, "Outputs");
  outputs.text("--output", "OUT", "Each outlier's row, from 0, and score", into.output);
  add_reports(outputs, into);
  add_input_flags(command, into);
  add_runtime_flags(command, into);
  command.footer("Example:\n  coexec outliers readings.csv -k 20 --top 10 --standardize");
}

void add_sort(CLI::App& app, Arguments& into) {
  CLI::App& command = *app.add_subcommand("sort", "Sort a column of integers or floats");
  command.add_option("FILE", into.input, "Text or binary; - for standard input")->required();
  const Flags flags(command, "Sorting");
  flags.toggle("--descending", "Largest first. NaNs are still last",
               [&] { into.sort.descending = true; });
  flags.count("--piece-size", "Values that one side sorts at a time", into.sort.piece);
  flags.value("--piece-sort", "METHOD", "On the CPU: quick (default), merge, heap or bitonic",
              [&](Text text) {
                using enum sort::PieceSort;
                into.sort.piece_sort = one_of<sort::PieceSort>(
                    text,
                    {{"quick", quick}, {"merge", merge}, {"heap", heap}, {"bitonic", bitonic}});
              });
  const Flags outputs(command, "Outputs (the format follows the extension)");
  outputs.text("--output", "OUT", "The values, in order", into.output);
  outputs.text("--indices", "OUT", "Their rows, from 0; equal values keep their order",
               into.indices);
  add_reports(outputs, into);
  add_input_flags(command, into);
  add_runtime_flags(command, into);
  command.footer(R"(Examples:
  coexec sort values.npy --output sorted.npy
  coexec sort sales.csv --columns price --descending --indices order.txt)");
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
  app.name("coexec")->description(
      "Exact k-means, neighbours, outliers and sorting, on the CPU and GPUs at once.");
  app.set_version_flag("--version", "coexec " COEXEC_VERSION);
  app.get_formatter()->column_width(34);
  app.require_subcommand(0, 1);
  add_kmeans(app, into);
  add_predict(app, into);
  add_knn(app, into);
  add_outliers(app, into);
  add_sort(app, into);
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
    throw UsageError(
        "choose a command: kmeans, predict, knn, outliers, sort, sweep, generate or devices");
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
  arguments.kmeans.metric = arguments.outliers.metric = arguments.metric;
  arguments.kmeans.kernel = arguments.outliers.kernel = arguments.kernel;
  arguments.outliers.k = arguments.neighbours;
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
