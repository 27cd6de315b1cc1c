#pragma once

#include <coexec/types.hpp>

#include "apps/table/output_file.hpp"

namespace coexec::cli {

/// A timeline in the Trace Event format, which Perfetto and Chrome open. It has a process for each
/// side, and a track for each worker, or for a device's kernels and transfers.
void write_trace(table::OutputFile& file, std::span<const PassStats> passes);

}  // namespace coexec::cli
