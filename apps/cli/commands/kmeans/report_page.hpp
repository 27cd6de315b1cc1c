// The page that `coexec kmeans --report` writes.
#pragma once

#include "apps/cli/commands/kmeans/findings.hpp"
#include "apps/cli/commands/kmeans/profile.hpp"

namespace coexec::kmeans {

/// What was read, and what was done with it.
struct Provenance {
  const table::Table& table;
  const Options& options;
  std::string weights;  ///< Where they came from.
  std::size_t file_rows = 0;
  std::vector<std::string> dropped;  ///< The places of the first rows that were.
  std::span<const std::string> notices;
  std::span<const PassStats> passes;
};

/// Every rank calls it.
std::vector<std::string> first_dropped(const Runtime& runtime, const table::Table& table,
                                       const Collective& ranks);

/// `labels` are the sample's.
std::string report_page(const Provenance& provenance, const Findings& findings,
                        const Profile& profile, const RowSample& sample,
                        std::span<const Label> labels);

}  // namespace coexec::kmeans
