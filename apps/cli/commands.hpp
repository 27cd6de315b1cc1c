#pragma once

#include "apps/cli/job.hpp"

namespace coexec::cli {

/// In these, `loaded` stands in for the input file.
using Loaded = std::optional<table::Table>;
Outcome run_kmeans(const Arguments& arguments, Job& job, const Loaded& loaded);
Outcome run_knn(const Arguments& arguments, Job& job, const Loaded& loaded);
Outcome run_outliers(const Arguments& arguments, Job& job, const Loaded& loaded);
Outcome run_sort(const Arguments& arguments, Job& job, const Loaded& loaded);
Outcome run_predict(const Arguments& arguments, Job& job);

/// Whichever of those the arguments name.
inline Outcome run_job(const Arguments& arguments, Job& job, const Loaded& loaded = {}) {
  const std::string& name = arguments.command;
  if (name == "predict") return run_predict(arguments, job);
  return (name == "kmeans"     ? run_kmeans
          : name == "knn"      ? run_knn
          : name == "outliers" ? run_outliers
                               : run_sort)(arguments, job, loaded);
}

Outcome run_sweep(const Arguments& arguments);
Outcome run_generate(const Arguments& arguments);
Outcome run_devices();

table::Table generate(const Generated& shape, table::Precision precision);

}  // namespace coexec::cli
