// The command line, parsed.
#pragma once

#include <coexec/kmeans.hpp>
#include <coexec/outliers.hpp>
#include <coexec/sort.hpp>
#include "apps/table/table.hpp"

namespace coexec::cli {

struct Generated {
  std::size_t rows = 0;
  std::size_t dims = 0;
  std::size_t blobs = 16;
  std::uint64_t seed = 0;

  friend bool operator==(const Generated&, const Generated&) = default;
};

struct Arguments {
  std::string command;
  std::string input;
  std::vector<std::string> more_inputs;

  Options runtime;
  table::ReadOptions read;
  Metric metric = Metric::euclidean;
  Kernel kernel = Kernel::automatic;
  bool standardize = false;
  bool json = false;
  std::string trace;

  kmeans::Options kmeans;
  std::vector<std::size_t> ks;
  std::string init_file;
  std::string weights;
  std::string centroids;
  std::string labels;
  std::string model;
  std::string annotate;
  std::string report;
  std::string checkpoint;
  double checkpoint_seconds = 30;
  bool resume = false;

  std::size_t neighbours = 0;
  std::string queries;
  std::string indices;
  std::string distances;
  std::string predictions;
  outliers::Options outliers;
  sort::Options sort;

  Generated generated;
  std::string output;

  /// Each flag that was given, without its dashes, and as a word that would give it again.
  std::vector<std::pair<std::string, std::string>> given;
};

/// The command line is wrong: exit status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// Thrown for --help and --version: print this, and exit with 0.
struct Answer {
  std::string text;
};

/// `words` leaves out the program's name.
Arguments parse_arguments(std::vector<std::string> words);

/// Whether `command` has the flag called `name`, and if so, whether it takes a value.
std::optional<bool> flag_takes_value(const std::string& command, const std::string& name);

}  // namespace coexec::cli
