// The page that `coexec kmeans --report` writes.
#pragma once

#include "apps/cli/commands/kmeans/provenance.hpp"

namespace coexec::kmeans {

/// `labels` are the sample's.
std::string report_page(const Provenance& provenance, const Findings& findings,
                        const Profile& profile, const RowSample& sample,
                        std::span<const Label> labels);

}  // namespace coexec::kmeans
