// The parts of a report that say what was read, and what was done with it.
#pragma once

#include "apps/cli/commands/kmeans/findings.hpp"
#include "apps/cli/commands/kmeans/profile.hpp"
#include "apps/cli/report/page.hpp"

namespace coexec::kmeans {

struct Provenance {
  const table::Table& table;
  const Options& options;
  std::string weights;  ///< Where they came from.
  std::size_t file_rows = 0;
  std::vector<std::string> dropped;  ///< The places of the first rows that were.
  std::vector<std::string> notices;
  std::span<const PassStats> passes;
};

/// Every rank calls it.
std::vector<std::string> first_dropped(const Runtime& runtime, const table::Table& table,
                                       const Collective& ranks);

/// In a sentence or two.
std::string lead(const Provenance& from, const Findings& findings, const Profile& profile);
void add_provenance(report::Page& page, const Provenance& from, const Findings& findings,
                    const Profile& profile);

}  // namespace coexec::kmeans
