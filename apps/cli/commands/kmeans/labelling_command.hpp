// What `coexec kmeans` and `coexec predict` share: rows from several files, and what is written of
// how they lie to the centroids.
#pragma once

#include "apps/cli/commands/kmeans/model.hpp"
#include "apps/cli/common/steps.hpp"
#include "apps/kmeans/proximity.hpp"

namespace coexec::cli {

class LabellingCommand : public JobCommand {
 protected:
  struct Input {
    table::Table table;
    MaybeIds ids;
  };

  bool runs_across_ranks() const override { return true; }

  void add_label_flags(const Flags& outputs);
  /// With the command's own, beside those here.
  void check_outputs(const Job& job, std::vector<std::string> outputs,
                     std::vector<std::string> other_inputs) const;
  /// Adds what these outputs need for k clusters.
  Need with_outputs(Need need, table::Shape shape, double k) const;

  /// `core_seconds` says what the job takes for a number of values.
  table::Table read_input(const Job& job, table::ReadOptions read,
                          const std::function<double(double)>& core_seconds) const;
  /// Reads the ids, and refuses now what could not be written later.
  Input with_ids(const Job& job, table::Table table) const;

  /// `scaled` has the input's rows as the model takes them.
  void write_labels(Job& job, const Input& input, const table::Table& scaled,
                    const kmeans::Model& model, std::span<const Label> labels) const;

 private:
  template <Real T>
  void write_representatives(Job& job, const Input& input,
                             const std::vector<kmeans::Representative<T>>& found) const;

  std::string labels_;
  std::string distances_;
  std::string representatives_;
  std::size_t top_ = 1;
  std::string annotate_;
};

}  // namespace coexec::cli
