#include <fmt/core.h>

#include "apps/cli/commands/kmeans/findings.hpp"
#include "apps/cli/common/console.hpp"

namespace coexec::kmeans {
namespace {

/// Enough digits to tell a column's centroids apart, however far they are from zero.
int digits_for(Rows<double> centroids, std::size_t column, int most) {
  double least = centroids[0][column];
  double greatest = least;
  for (std::size_t row = 0; row < centroids.count; ++row) {
    least = std::min(least, centroids[row][column]);
    greatest = std::max(greatest, centroids[row][column]);
  }
  const double size = std::max({-least, greatest, std::numeric_limits<double>::min()});
  const double shared = greatest > least ? std::log10(size / (greatest - least)) : 0;
  const double whole = size < 1e12 ? std::log10(size) + 1 : 0;
  return static_cast<int>(std::clamp<double>(std::max(4 + shared, whole), 4, most));
}

std::string shortened(std::string name) {
  constexpr std::size_t room = 24;
  if (name.size() <= room) return name;
  std::size_t end = room - 3;
  while (end > 0 && (name[end] & 0xc0) == 0x80) --end;
  return name.substr(0, end) + "...";
}

}  // namespace

std::string headline(const Findings& findings) {
  const Model& model = findings.model;
  return fmt::format("k = {}: {} after {} iteration{}, inertia {}", model.k(),
                     findings.converged ? "converged" : "stopped, not converged,", model.iterations,
                     model.iterations == 1 ? "" : "s", model.inertia);
}

Cells cluster_cells(const Model& model, std::span<const std::size_t> sizes,
                    std::size_t most_clusters, std::size_t most_columns) {
  const std::vector<double> values = model.plain_centroids<double>();
  const Rows<double> centroids{values.data(), model.k(), model.dims()};
  const std::size_t shown = std::min(model.k(), most_clusters);
  Cells cells{{"cluster", "size"}};
  for (std::size_t row = 0; row < shown; ++row) {
    cells.push_back({std::to_string(row), std::to_string(sizes[row])});
  }
  for (std::size_t j = 0; j < std::min(model.dims(), most_columns); ++j) {
    const table::Column& column = model.source.columns[j];
    cells[0].push_back(column.name.empty() ? fmt::format("col {}", column.number)
                                           : shortened(column.name));
    const int digits = digits_for(centroids, j, model.precision == table::Precision::f32 ? 8 : 16);
    for (std::size_t row = 0; row < shown; ++row) {
      cells[row + 1].push_back(fmt::format("{:.{}g}", centroids[row][j], digits));
    }
  }
  return cells;
}

Cells candidate_cells(const Findings& findings) {
  Cells cells{{"k", "iterations", "inertia", "silhouette", ""}};
  for (const auto& [k, iterations, inertia, silhouette] : findings.candidates) {
    cells.push_back({std::to_string(k), std::to_string(iterations), fmt::format("{:.8g}", inertia),
                     silhouette ? fmt::format("{:.4f}", *silhouette) : "-",
                     k == findings.model.k() ? "best" : ""});
  }
  return cells;
}

std::string describe_clusters(const Model& model, std::span<const std::size_t> sizes) {
  constexpr std::size_t most_clusters = 30;
  constexpr std::size_t line_width = 110;
  std::size_t columns = std::min<std::size_t>(model.dims(), 16);
  std::string text;
  for (;; --columns) {
    text = cli::tabulate(cluster_cells(model, sizes, most_clusters, columns));
    if (columns == 1 || text.find('\n') <= line_width) break;
  }
  if (model.k() > most_clusters || columns < model.dims()) {
    text += fmt::format("({} of {} clusters and {} of {} columns; --centroids writes them all)\n",
                        std::min(model.k(), most_clusters), model.k(), columns, model.dims());
  }
  return text;
}

std::string describe(const Findings& findings) {
  std::string text;
  if (!findings.candidates.empty()) {
    text = fmt::format("\n{}\nk = {} has the best silhouette, and the outputs are its.\n",
                       cli::tabulate(candidate_cells(findings)), findings.model.k());
  }
  return text + headline(findings) + "\n\n" +
         describe_clusters(findings.model, findings.labelling.sizes);
}

}  // namespace coexec::kmeans
