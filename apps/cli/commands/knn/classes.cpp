#include "apps/cli/commands/knn/classes.hpp"

#include <cmath>
#include <map>

#include <fmt/core.h>

#include "apps/cli/common/console.hpp"
#include "apps/table/cell.hpp"

namespace coexec::knn {
namespace {

/// None for an integer so long that a double might confuse it with another.
std::optional<double> number_in(const std::string& label) {
  const table::Cell cell = table::classify(label);
  if (cell.kind > table::Cell::comma || std::abs(cell.value) >= 0x1p53) return std::nullopt;
  return cell.value;
}

}  // namespace

Classes::Classes(std::span<const std::string> base, std::span<const std::string> queries) {
  // The queries' labels play no part in the order, and so none in the vote.
  const bool numeric = std::ranges::all_of(
      base, [](const std::string& label) { return number_in(label).has_value(); });
  using Key = std::pair<std::optional<double>, std::string>;
  const auto key_of = [&](const std::string& label) {
    const std::optional<double> number = numeric ? number_in(label) : std::nullopt;
    return Key{number, number ? "" : label};
  };
  std::map<Key, std::pair<std::string, Label>> found;
  for (const std::span labels : {base, queries}) {
    for (const std::string& label : labels) {
      if (!label.empty()) found.try_emplace(key_of(label), label, 0);
    }
  }
  for (auto& [key, entry] : found) {
    entry.second = static_cast<Label>(names.size());
    names.push_back(entry.first);
    if (numeric) numbers.push_back(key.first.value_or(0));
  }
  const auto number = [&](const std::string& label) {
    return label.empty() ? no_label : found.at(key_of(label)).second;
  };
  std::ranges::transform(base, std::back_inserter(of_base), number);
  std::ranges::transform(queries, std::back_inserter(of_queries), number);
}

std::string assess(const Classes& classes, std::span<const Label> predictions, cli::Json& keys) {
  constexpr std::size_t most_shown = 26;
  std::map<std::pair<Label, Label>, std::size_t> confusion;
  std::size_t correct = 0;
  std::size_t labelled = 0;
  for (std::size_t query = 0; query < classes.of_queries.size(); ++query) {
    if (classes.of_queries[query] == no_label) continue;
    ++confusion[{classes.of_queries[query], predictions[query]}];
    ++labelled;
    correct += classes.of_queries[query] == predictions[query] ? 1 : 0;
  }
  if (labelled == 0) return {};
  const double accuracy = static_cast<double>(correct) / static_cast<double>(labelled);
  keys["correct"] = correct;
  keys["accuracy"] = accuracy;
  for (const auto& [pair, count] : confusion) {
    keys["confusion"].push_back({{"label", classes.names[pair.first]},
                                 {"predicted", classes.names[pair.second]},
                                 {"count", count}});
  }

  const std::string text =
      fmt::format("{} of {} right: accuracy {:.2f}%\n", correct, labelled, 100 * accuracy);
  if (classes.names.size() > most_shown) return text + "(--json has the confusion)\n";
  std::vector<std::vector<std::string>> cells{{"label \\ predicted"}};
  for (const std::string& name : classes.names) {
    cells[0].push_back(name);
    cells.emplace_back(classes.names.size() + 1, ".")[0] = name;
  }
  for (const auto& [pair, count] : confusion)
    cells[pair.first + 1][pair.second + 1] = std::to_string(count);
  return text + '\n' + cli::tabulate(cells);
}

}  // namespace coexec::knn
