#include "apps/cli/commands/kmeans/provenance.hpp"

#include <fmt/format.h>

#include "apps/cli/report/words.hpp"
#include "apps/table/columns.hpp"

namespace coexec::kmeans {
namespace {

using report::counted;

constexpr std::size_t most_dropped = 20;

std::string method_of(const Options& options) {
  std::string text = fmt::format("{} distance, seed {}, {} start{}",
                                 options.metric == Metric::cosine ? "Cosine" : "Euclidean",
                                 options.seed, options.starts, options.starts == 1 ? "" : "s");
  if (options.sample > 0)
    text += ", fitted on a sample of up to " + counted(options.sample) + " rows";
  if (options.batch > 0) text += ", mini-batches of " + counted(options.batch) + " rows";
  if (options.hierarchical) text += ", hierarchical";
  if (options.refine) text += ", refined";
  if (options.max_size > 0) text += ", at most " + counted(options.max_size) + " rows to a cluster";
  return text;
}

std::string several(std::size_t count, const char* noun) {
  return fmt::format("{} {}{}", counted(count), noun, count == 1 ? "" : "s");
}

}  // namespace

std::vector<std::string> first_dropped(const Runtime& runtime, const table::Table& table,
                                       const Collective& ranks) {
  const std::size_t name = table.sharded ? 0 : table.own_files()[0].name.size() + 1;
  std::vector<std::string> own;
  for (std::size_t at = 0, row = 0;
       at < table.file_rows && table.rows < table.file_rows && at - row < most_dropped; ++at) {
    if (row < table.rows && table.file_row(row) == at) {
      ++row;
      tend_at(runtime, row);
    } else {
      own.push_back(table.locate_in_file(at).substr(name));
    }
  }
  std::vector<std::string> places = ranks.join_texts(own);
  places.resize(std::min(places.size(), most_dropped));
  return places;
}

std::string lead(const Provenance& from, const Findings& findings, const Profile& profile) {
  std::string text = fmt::format(
      "{} in {}, by {}.", several(profile.rows, "row"), several(findings.model.k(), "cluster"),
      several(findings.model.dims(), findings.model.scaling ? "standardised column" : "column"));
  std::vector<std::string> omitted;
  if (!profile.unused.columns.empty())
    omitted.push_back(several(profile.unused.columns.size(), "column"));
  if (from.file_rows > profile.rows)
    omitted.push_back(several(from.file_rows - profile.rows, "row") + " with missing values");
  return omitted.empty()
             ? text
             : text + fmt::format(" Left out, as listed below: {}.", fmt::join(omitted, ", and "));
}

void add_provenance(report::Page& page, const Provenance& from, const Findings& findings,
                    const Profile& profile) {
  constexpr std::size_t most_notices = 30;
  const std::size_t dropped = from.file_rows - profile.rows;
  const std::span unused = profile.unused.columns;
  std::vector<std::pair<std::string, std::string>> items{
      {"Rows dropped",
       dropped == 0 ? "None."
                    : fmt::format("{} of {}, for missing values: {}{}.", counted(dropped),
                                  counted(from.file_rows), fmt::join(from.dropped, ", "),
                                  dropped > from.dropped.size()
                                      ? fmt::format(" and {} more, which --labels marks with -1",
                                                    counted(dropped - from.dropped.size()))
                                      : "")},
      {"Columns used", table::list_columns(from.table.columns) + "."},
      {"Columns left out", unused.empty() ? "None." : table::list_columns(unused) + "."},
      {"Scaling", findings.model.scaling
                      ? "Each column was standardised to a mean of 0 and a variance of 1, so that "
                        "all count alike. The inertia is in those units."
                      : "None, so a column with a wider spread counts for more."},
      {"Method", fmt::format("{}. It {}, with an inertia of {}.", method_of(from.options),
                             how_it_ended(findings), report::rounded(findings.model.inertia))}};
  if (!from.weights.empty()) items.emplace_back("Weights", from.weights + ".");
  for (const std::string& notice :
       std::span(from.notices).first(std::min(most_notices, from.notices.size())))
    items.emplace_back("Note", notice);
  page.heading("What was clustered, and how");
  page.list(items);
  if (from.table.files.size() < 2) return;
  Cells cells{{"file", "rows"}};
  for (const auto& [name, rows] : from.table.files) cells.push_back({name, counted(rows)});
  page.table(cells);
}

}  // namespace coexec::kmeans
