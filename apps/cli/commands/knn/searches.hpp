// The two searches of `coexec knn`, from rows that have been read and scaled to the outcome.
#pragma once

#include "apps/cli/commands/knn/classes.hpp"
#include "apps/cli/commands/knn/input.hpp"

namespace coexec::knn {

struct Tables {
  const Input& base;
  const Input& queries;  ///< The base itself, if `self`.
  bool self;
  const cli::JobOptions& options;
};

struct NearestSearch {
  void check_formats() const;
  cli::Outcome run(cli::Job& job, const Tables& in) const;

  std::size_t k = 0;
  std::string indices;
  std::string distances;
  std::string predictions;
};

struct PairSearch {
  void check_formats() const;
  cli::Outcome run(cli::Job& job, const Tables& in) const;

  std::optional<double> radius;
  std::optional<double> similarity;
  std::string pairs;
  std::string groups;
};

}  // namespace coexec::knn
