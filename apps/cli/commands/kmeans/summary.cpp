#include <fmt/core.h>

#include "apps/cli/commands/kmeans/findings.hpp"
#include "apps/cli/common/console.hpp"
#include "apps/cli/report/words.hpp"

namespace coexec::kmeans {
namespace {

/// Enough digits to tell a column's centroids apart, however far they are from zero.
int digits_for(Rows<double> centroids, std::size_t column, int most) {
  double least = std::numeric_limits<double>::infinity();
  double greatest = -least;
  for (std::size_t row = 0; row < centroids.count; ++row) {
    least = std::min(least, centroids[row][column]);
    greatest = std::max(greatest, centroids[row][column]);
  }
  const double size = std::max({-least, greatest, std::numeric_limits<double>::min()});
  const double shared = greatest > least ? std::log10(size / (greatest - least)) : 0;
  const double whole = size < 1e12 ? std::log10(size) + 1 : 0;
  return static_cast<int>(std::clamp<double>(std::max(4 + shared, whole), 4, most));
}

Cells cluster_cells(const Model& model, std::span<const std::size_t> sizes, Rows<double> values,
                    std::size_t clusters, std::size_t columns) {
  Cells cells{{"cluster"}};
  if (!sizes.empty()) cells[0].emplace_back("size");
  for (std::size_t row = 0; row < clusters; ++row) {
    cells.push_back({std::to_string(row)});
    if (!sizes.empty()) cells.back().push_back(std::to_string(sizes[row]));
  }
  for (std::size_t j = 0; j < columns; ++j) {
    const table::Column& column = model.source.columns[j];
    cells[0].push_back(column.name.empty() ? fmt::format("col {}", column.number)
                                           : report::shortened(column.name, 24));
    const int digits = digits_for(values, j, model.precision == table::Precision::f32 ? 8 : 16);
    for (std::size_t row = 0; row < clusters; ++row) {
      const double value = values[row][j];
      cells[row + 1].push_back(std::isnan(value) ? "-" : fmt::format("{:.{}g}", value, digits));
    }
  }
  return cells;
}

bool has_stability(const Findings& findings) {
  return std::ranges::any_of(findings.candidates,
                             [](const Candidate& one) { return one.stability.has_value(); });
}

}  // namespace

std::string how_it_ended(const Findings& findings) {
  const std::size_t iterations = findings.model.iterations;
  return fmt::format("{} after {} iteration{}",
                     findings.converged ? "converged" : "stopped, not converged,", iterations,
                     iterations == 1 ? "" : "s");
}

Cells candidate_cells(const Findings& findings, bool rounded) {
  Cells cells{{"k", "iterations", "inertia", "silhouette"}};
  if (has_stability(findings)) cells[0].insert(cells[0].end(), {"range", "agreement", "picked by"});
  cells[0].emplace_back();
  for (const Candidate& one : findings.candidates) {
    cells.push_back(
        {std::to_string(one.k), std::to_string(one.iterations),
         rounded ? report::rounded(one.inertia) : fmt::format("{:.8g}", one.inertia),
         one.silhouette ? fmt::format("{:.{}f}", *one.silhouette, rounded ? 3 : 4) : "-"});
    std::vector<std::string>& line = cells.back();
    if (const auto& found = one.stability) {
      line.insert(line.end(), {fmt::format("{:.2f} to {:.2f}", found->least_silhouette,
                                           found->greatest_silhouette),
                               fmt::format("{:.2f}", found->agreement),
                               fmt::format("{} of {}", found->picked, compared_starts)});
    }
    line.resize(cells[0].size() - 1, "-");
    line.emplace_back(one.k == findings.model.k() ? "best" : "");
  }
  return cells;
}

std::string explain_stability(const Findings& findings) {
  if (!has_stability(findings)) return {};
  return fmt::format(
      "The last columns show how stable each k is over {} starts: the silhouette's range,\n"
      "how well their clusters agree (1 is the same), and how many would pick that k.\n",
      compared_starts);
}

std::string describe_clusters(const Model& model, std::span<const std::size_t> sizes,
                              std::span<const double> values, const std::string& remedy) {
  constexpr std::size_t most_clusters = 30;
  constexpr std::size_t line_width = 110;
  const std::size_t clusters = std::min(model.k(), most_clusters);
  const Rows<double> rows{values.data(), values.size() / model.dims(), model.dims()};
  std::size_t columns = std::min<std::size_t>(model.dims(), values.empty() ? 0 : 16);
  std::string text;
  for (;; --columns) {
    text = cli::tabulate(cluster_cells(model, sizes, rows, clusters, columns));
    if (columns <= 1 || report::width_of(text.substr(0, text.find('\n'))) <= line_width) break;
  }
  if (clusters < model.k() || columns < model.dims()) {
    text += fmt::format(
        "({} of {} clusters{}; {} them all)\n", clusters, model.k(),
        values.empty() ? "" : fmt::format(" and {} of {} columns", columns, model.dims()), remedy);
  }
  return text;
}

std::string describe(const Findings& findings) {
  const Model& model = findings.model;
  std::string text;
  if (!findings.candidates.empty()) {
    text = fmt::format("\n{}{}\nk = {} has the best silhouette, and the outputs are its.\n",
                       cli::tabulate(candidate_cells(findings, false)), explain_stability(findings),
                       model.k());
  }
  for (const std::string& doubt : findings.doubts) text += doubt + '\n';
  text += fmt::format("k = {}: {}, inertia {}\n", model.k(), how_it_ended(findings), model.inertia);
  if (model.scaling)
    text += "The columns were standardised. The centroids are in the input's units.\n";
  return text + '\n' +
         describe_clusters(model, findings.labelling.sizes, model.plain_centroids<double>(),
                           "--centroids writes");
}

}  // namespace coexec::kmeans
