#include "apps/cli/commands/kmeans/labelling_command.hpp"

#include "apps/table/annotate.hpp"
#include "apps/table/shards.hpp"

namespace coexec::cli {

void LabellingCommand::add_label_flags(const Flags& outputs) {
  outputs.text("--labels", "OUT", "Each row's cluster, from 0", labels_);
  outputs.text("--distances", "OUT", "Each row's distance to its centroid", distances_);
  outputs.text("--representatives", "OUT", "The nearest row to each centroid", representatives_);
  outputs.count("--top", "So many for each, nearest first (default 1)", top_)
      ->needs("--representatives");
  outputs.text("--annotate", "OUT", "The input's rows, each with its cluster: text or Parquet",
               annotate_);
}

void LabellingCommand::check_outputs(const Job& job, std::vector<std::string> outputs,
                                     std::vector<std::string> other_inputs) const {
  outputs.insert(outputs.begin(),
                 {labels_, distances_, representatives_, annotate_, options.trace});
  if (job.leads()) table::Outputs::check(outputs, options.inputs(std::move(other_inputs)));
  table::check_format<Label>(labels_);
  table::check_format<float>(distances_);
  check_indices_format(representatives_);
  table::check_table_format(annotate_);
}

Need LabellingCommand::with_outputs(Need need, table::Shape shape, double k) const {
  if (representatives_.empty()) return need;
  const auto top = static_cast<double>(top_);
  const Need search = search_need(shape, top);
  need.enough += search.enough + k * std::min(top, shape.rows) * 160;
  need.each = std::max(need.each, search.each);
  return need;
}

table::Table LabellingCommand::read_input(const Job& job, table::ReadOptions read,
                                          const std::function<double(double)>& core_seconds) const {
  const double values = likely_values(options.inputs()) / static_cast<double>(job.ranks().size());
  expect_before_reading(job, read, values, core_seconds(values));
  read.ranks = &job.ranks();
  read.keeps_narrow = true;
  return table::read_shards(job.runtime(), options.inputs(), read);
}

LabellingCommand::Input LabellingCommand::with_ids(const Job& job, table::Table table) const {
  if (table.precision == table::Precision::f64) table::check_format<double>(distances_);
  if (const std::size_t rows = job.ranks().place(table.rows).all; top_ > rows)
    throw Error(fmt::format("--top is {}, but there are only {} rows", top_, rows));
  if (!annotate_.empty()) table::check_annotation(table, annotate_, job.ranks());
  MaybeIds ids = read_ids(job, table, options.read.id);
  return {std::move(table), std::move(ids)};
}

/// An array has a line of rows for each cluster. A table has a line for each row, with its
/// distance.
template <Real T>
void LabellingCommand::write_representatives(
    Job& job, const Input& input, const std::vector<kmeans::Representative<T>>& found) const {
  const Place place = job.ranks().place(input.table.rows);
  std::vector<std::int64_t> rows(found.size());
  std::vector<Label> clusters;
  std::vector<T> distances;
  for (std::size_t i = 0; i < found.size(); ++i) {
    clusters.push_back(static_cast<Label>(i / top_));
    distances.push_back(found[i].distance);
    if (!place.holds(found[i].row)) continue;
    rows[i] = static_cast<std::int64_t>(input.table.first_file_row +
                                        input.table.file_row(found[i].row - place.own.begin));
    if (input.table.kept.size() > 0) tend(job.runtime());
  }
  job.ranks().add_up(rows);
  std::vector columns{OutputColumn::of("cluster", clusters.data()),
                      OutputColumn::of("row", rows.data()),
                      OutputColumn::of("distance", distances.data())};
  if (input.ids) columns.push_back(input.ids->fetch(rows, job.ranks()));
  if (!job.leads()) return;

  table::OutputFile& file = job.outputs().open(representatives_);
  if (table::is_table_format(representatives_))
    return table::write_table(file, std::move(columns), rows.size());
  const std::size_t k = rows.size() / top_;
  if (!narrow_indices(representatives_))
    return table::write_rows<std::int64_t>(file, {rows.data(), k, top_});
  if (std::ranges::max(rows) > std::numeric_limits<Label>::max())
    throw Error(representatives_ + ": this format cannot number so many rows. Use .npy.");
  const std::vector<Label> narrow(rows.begin(), rows.end());
  table::write_rows<Label>(file, {narrow.data(), k, top_});
}

void LabellingCommand::write_labels(Job& job, const Input& input, const table::Table& scaled,
                                    const kmeans::Model& model,
                                    std::span<const Label> labels) const {
  const table::Table& table = input.table;
  write_by_row(job, {labels_, table, input.ids, {"cluster", true}}, labels, 1);
  if (!annotate_.empty()) {
    const SharedArray<Label> all = with_gaps(job.runtime(), table, labels, 1, no_label);
    const table::Annotator annotator(table, annotate_, job.ranks());
    job.write_in_turn(annotate_, table.file_rows, [&](table::OutputFile& file) {
      annotator.write(file, {OutputColumn::of("cluster", all.data())}, input.ids);
    });
  }
  if (distances_.empty() && representatives_.empty()) return;

  job.enter(Job::Phase::run);
  scaled.visit_stored([&]<class T>(StoredRows<T> rows) {
    const std::vector<T> centroids(model.centroids.begin(), model.centroids.end());
    const kmeans::Proximity<T> proximity(job.runtime(), rows, rows_of(centroids, rows.dims),
                                         model.metric);
    const SharedArray<T> distances =
        distances_.empty() ? SharedArray<T>() : proximity.distances(labels);
    const std::vector<kmeans::Representative<T>> nearest =
        representatives_.empty() ? std::vector<kmeans::Representative<T>>()
                                 : proximity.representatives(top_, options.kernel, job.ranks());
    job.enter(Job::Phase::write);
    write_by_row<T>(job, {distances_, table, input.ids, {"distance", true}}, distances, 1);
    if (!representatives_.empty()) write_representatives(job, input, nearest);
  });
}

}  // namespace coexec::cli
