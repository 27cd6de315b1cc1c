#include "apps/cli/commands/knn/classes.hpp"

#include <cmath>
#include <map>

#include <fmt/core.h>

#include "apps/cli/common/console.hpp"
#include "apps/cli/common/steps.hpp"
#include "apps/table/cell.hpp"

namespace coexec::knn {
namespace {

/// None for an integer so long that a double might confuse it with another.
std::optional<double> number_in(const std::string& label) {
  const table::Cell cell = table::classify(label);
  if (!cell.plain || cell.kind > table::Cell::comma || std::abs(cell.value) >= 0x1p53)
    return std::nullopt;
  return cell.value;
}

}  // namespace

Classes::Classes(const Runtime& runtime, const table::LabelColumn& base,
                 const table::LabelColumn& queries) {
  // The queries' labels play no part in the order, and so none in the vote.
  const bool numeric = std::ranges::all_of(base.words, [](const std::string& label) {
    return label.empty() || number_in(label).has_value();
  });
  using Key = std::pair<std::optional<double>, std::string>;
  const auto key_of = [&](const std::string& label) {
    const std::optional<double> number = numeric ? number_in(label) : std::nullopt;
    return Key{number, number ? "" : label};
  };
  std::map<Key, std::pair<std::string, Label>> found;
  for (const table::LabelColumn* column : {&base, &queries}) {
    for (const std::string& label : column->words) {
      if (!label.empty()) found.try_emplace(key_of(label), label, 0);
    }
  }
  for (auto& [key, entry] : found) {
    entry.second = static_cast<Label>(names.size());
    names.push_back(entry.first);
    if (numeric) numbers.push_back(key.first.value_or(0));
  }
  const auto numbered = [&](const table::LabelColumn& column) {
    std::vector<Label> of_words;
    for (const std::string& word : column.words)
      of_words.push_back(word.empty() ? no_label : found.at(key_of(word)).second);
    return cli::converted<Label, Label>(runtime, column.of_rows,
                                        [&](Label word) { return of_words[word]; });
  };
  of_base = numbered(base);
  of_queries = numbered(queries);
}

std::string assess(const Runtime& runtime, const Classes& classes,
                   std::span<const Label> predictions, cli::Json& keys) {
  constexpr std::size_t most_shown = 26;
  std::map<std::pair<Label, Label>, std::size_t> confusion;
  std::size_t correct = 0;
  std::size_t labelled = 0;
  for (std::size_t query = 0; query < classes.of_queries.size(); ++query) {
    tend_at(runtime, query);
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
