#pragma once

#include "apps/cli/job.hpp"

namespace coexec::cli {

/// `loaded` stands in for the input file.
Outcome run_kmeans(const Arguments& arguments, Job& job,
                   const std::optional<table::Table>& loaded = {});
Outcome run_predict(const Arguments& arguments, Job& job);
Outcome run_sweep(const Arguments& arguments);
Outcome run_generate(const Arguments& arguments);
Outcome run_devices();

table::Table generate(const Generated& shape, table::Precision precision);

}  // namespace coexec::cli
