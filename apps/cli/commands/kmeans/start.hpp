// The centroids that `--init` names: a table of them, or a model.
#pragma once

#include "apps/cli/commands/kmeans/model.hpp"

namespace coexec::kmeans {

/// In the columns, the precision and the scaling of `fit`, a model that has no centroids yet.
table::Table read_start(const Runtime& runtime, const std::string& path, const Model& fit);

}  // namespace coexec::kmeans
