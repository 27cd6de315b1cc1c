// What `coexec kmeans` and `coexec predict` share: rows from several files, and a label for each.
#pragma once

#include "apps/cli/common/steps.hpp"
#include "apps/table/shards.hpp"

namespace coexec::cli {

class LabellingCommand : public JobCommand {
 protected:
  bool runs_across_ranks() const override { return true; }

  void add_inputs(CLI::App& command) {
    command.add_option("FILE", options.input, "Text or binary; - for standard input")->required();
    command.add_option("MORE", more_inputs_,
                       "Further files with the same columns, whose rows follow");
  }
  void add_label_flags(const Flags& outputs) {
    outputs.text("--labels", "OUT", "Each row's cluster, from 0", labels_);
    outputs.text("--annotate", "OUT.csv", "The input's rows, each with its cluster", annotate_);
  }

  /// With the command's own, beside those here.
  void check_outputs(const Job& job, std::vector<std::string> outputs,
                     std::vector<std::string> other_inputs) const {
    outputs.insert(outputs.begin(), {labels_, annotate_, options.trace});
    if (job.leads()) table::Outputs::check(outputs, inputs_after(std::move(other_inputs)));
    table::check_format<Label>(labels_);
    table::check_text_format(annotate_);
  }

  /// `core_seconds` says what the job takes for a number of values.
  table::Table read_input(const Job& job, table::ReadOptions read,
                          const std::function<double(double)>& core_seconds) const {
    double values = 0;
    for (const std::string& path : inputs_after({}))
      values += likely_values(path) / static_cast<double>(job.ranks().size());
    expect_before_reading(job, read, values, core_seconds(values));
    read.ranks = &job.ranks();
    return table::read_shards(job.runtime(), inputs_after({}), read);
  }

  void write_labels(Job& job, const table::Table& table, std::span<const Label> labels) const {
    write_by_row(job, labels_, table, labels, 1, no_label, true);
    if (annotate_.empty()) return;
    const SharedArray<Label> all = with_gaps(job.runtime(), table, labels, 1, no_label);
    job.write_in_turn(annotate_, table.file_rows,
                      [&](table::OutputFile& file) { table::write_annotated(file, table, all); });
  }

 private:
  std::vector<std::string> inputs_after(std::vector<std::string> paths) const {
    paths.push_back(options.input);
    paths.insert(paths.end(), more_inputs_.begin(), more_inputs_.end());
    return paths;
  }

  std::vector<std::string> more_inputs_;
  std::string labels_;
  std::string annotate_;
};

}  // namespace coexec::cli
