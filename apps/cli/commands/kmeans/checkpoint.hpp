// Saves a fit as it goes, and reads it back. The format is in docs/files.md.
#pragma once

#include <mutex>
#include <thread>

#include "apps/cli/commands/kmeans/model.hpp"
#include "apps/cli/common/job.hpp"
#include "apps/cli/common/signals.hpp"
#include "apps/kmeans/context.hpp"

namespace coexec::kmeans {

/// Of everything that the result depends on, and nothing else. It is the same on any ranks.
template <Real T>
cli::Json fingerprint(const cli::Job& job, const StoredProblem<T>& problem, const Options& options,
                      const Model& model);

/// None if there is no such file. Throws if it is that of another fit.
std::optional<Snapshot> read_checkpoint(const cli::Job& job, const std::string& path,
                                        const cli::Json& fingerprint);

/// Writes from a thread of its own, so a signal need not wait for a long pass, nor a pass for a
/// disk.
class Checkpointer {
 public:
  /// `model` has all but the centroids.
  Checkpointer(std::string path, double seconds, Model model, cli::Json fingerprint);
  Checkpointer(const Checkpointer&) = delete;
  Checkpointer& operator=(const Checkpointer&) = delete;
  /// Saves the last snapshot.
  ~Checkpointer();

  void take(Snapshot snapshot);

 private:
  void save();

  std::string path_;
  Model model_;
  cli::Json fingerprint_;
  cli::Reprieve reprieve_;
  bool saved_ = false;
  std::mutex mutex_;
  std::optional<Snapshot> unsaved_;
  std::jthread thread_;
};

}  // namespace coexec::kmeans
