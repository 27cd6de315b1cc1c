#include "apps/table/columns.hpp"

#include <map>

#include <nlohmann/json.hpp>

#include "apps/table/cell.hpp"

namespace coexec::table {
namespace {

using Names = std::span<const std::string>;

bool has_names(Names names) { return !std::ranges::all_of(names, &std::string::empty); }

std::string catalogue(Names names) {
  return has_names(names)
             ? "Its columns are " +
                   list_columns(describe_columns(names, all_columns(names.size()))) + "."
             : "It has no header, and " + std::to_string(names.size()) +
                   " columns, numbered from 1.";
}

std::optional<std::size_t> named(const std::string& file, Names names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (name.empty() || found == names.end()) return std::nullopt;
  if (std::find(found + 1, names.end(), name) != names.end()) {
    throw Error(file + " has two columns named \"" + std::string(name) + "\". Choose by number.");
  }
  return found - names.begin();
}

/// A number means a position even where a header has that number as a name, unless it is too large.
std::optional<std::size_t> position(const std::string& file, Names names, std::string_view word) {
  const std::size_t number = count_in(word).value_or(0);
  if (number >= 1 && number <= names.size()) return number - 1;
  return named(file, names, word);
}

bool append(const std::string& file, Names names, std::string_view item, Picks& picks) {
  if (const auto single = position(file, names, item)) {
    picks.push_back(*single);
    return true;
  }
  for (std::size_t dash = item.find('-'); dash != std::string_view::npos && item.size() > 1;
       dash = item.find('-', dash + 1)) {
    const auto first = dash == 0 ? 0 : position(file, names, item.substr(0, dash));
    const auto last =
        dash + 1 == item.size() ? names.size() - 1 : position(file, names, item.substr(dash + 1));
    if (!first || !last || *first > *last) continue;
    for (std::size_t column = *first; column <= *last; ++column) picks.push_back(column);
    return true;
  }
  return false;
}

Picks parse_list(const std::string& file, Names names, std::string_view list) {
  Picks picks;
  while (!list.empty()) {
    list.remove_prefix(std::min(list.size(), list.find_first_not_of(' ')));
    const std::string_view word = list.substr(0, list.find(','));
    // A name may have commas in it.
    std::size_t end = word.size();
    while (!append(file, names, list.substr(0, end), picks)) {
      if (end == list.size()) {
        throw Error(file + " has no column \"" + std::string(word) + "\". " + catalogue(names));
      }
      end = std::min(list.size(), list.find(',', end + 1));
    }
    list.remove_prefix(std::min(list.size(), end + 1));
  }
  return picks;
}

std::optional<Picks> match_model(const std::string& file, Names names, const Expected& model) {
  Picks picks;
  // A vector's values have no names that another kind of file would share.
  const bool vector = !model.columns.empty() &&
                      leading_vector(model.columns).second == model.columns.size() &&
                      std::ranges::count(names, model.columns[0].name) == 0;
  if (has_names(names) && !vector &&
      std::ranges::none_of(model.columns, &std::string::empty, &Column::name)) {
    // Columns of one name are matched in order.
    std::multimap<std::string, std::size_t> unused;
    for (std::size_t i = 0; i < names.size(); ++i) unused.emplace(as_utf8(names[i]), i);
    for (const Column& column : model.columns) {
      // In a file that coexec wrote, a quote mark guards a name that looks like a formula.
      std::string name = as_utf8(column.name);
      if (!unused.contains(name)) name.insert(0, "'");
      const auto found = unused.lower_bound(name);
      if (found == unused.end() || found->first != name) {
        throw Error(file + " has no column " + column.label() + ", which is needed. " +
                    catalogue(names));
      }
      picks.push_back(found->second);
      unused.erase(found);
    }
    return picks;
  }
  if (names.size() == model.columns.size() && names.size() != model.file_columns) {
    return all_columns(names.size());
  }
  if (names.size() != model.file_columns) return std::nullopt;
  for (const Column& column : model.columns) picks.push_back(column.number - 1);
  return picks;
}

}  // namespace

Request requested_columns(const std::string& file, Names names, const ReadOptions& options) {
  if (options.expected && options.columns.empty() && options.ignore.empty()) {
    if (std::optional<Picks> picks = match_model(file, names, *options.expected)) {
      return {std::move(*picks), true, true};
    }
  }
  const bool listed = !options.columns.empty();
  std::vector<bool> skip(names.size());
  for (const std::size_t column : parse_list(file, names, options.ignore)) skip[column] = true;
  Request request{{}, listed};
  if (!options.label.empty()) {
    const Picks label = parse_list(file, names, options.label);
    if (label.size() != 1) throw Error(file + ": the labels must be in one column");
    skip[label[0]] = true;
  }
  for (const std::string& word : {options.id, options.weights}) {
    if (const auto aside = listed ? std::nullopt : find_column(file, names, word))
      skip[*aside] = true;
  }
  for (const std::size_t column :
       listed ? parse_list(file, names, options.columns) : all_columns(names.size())) {
    if (!skip[column]) request.picks.push_back(column);
    skip[column] = true;
  }
  if (request.picks.empty()) throw Error(file + ": no columns are left to use");
  return request;
}

std::optional<std::size_t> find_column(const std::string& file, Names names,
                                       const std::string& word) {
  return position(file, names, word);
}

std::size_t require_column(const std::string& file, Names names, const std::string& word) {
  const Picks picks = parse_list(file, names, word);
  if (picks.size() != 1) throw Error(file + ": \"" + word + "\" must be one column");
  return picks[0];
}

std::vector<Column> vector_columns(const std::string& vector, std::size_t width,
                                   std::size_t first) {
  std::vector<Column> columns;
  for (std::size_t j = 0; j < width; ++j)
    columns.push_back({vector + '[' + std::to_string(j) + ']', first + j, true});
  return columns;
}

std::pair<std::string, std::size_t> leading_vector(std::span<const Column> columns) {
  if (columns.empty() || !columns[0].in_vector || !columns[0].name.ends_with("[0]")) return {};
  const std::string vector = columns[0].name.substr(0, columns[0].name.size() - 3);
  std::size_t width = 1;
  while (width < columns.size() && columns[width].in_vector &&
         columns[width].name == vector + '[' + std::to_string(width) + ']')
    ++width;
  return {vector, width};
}

std::vector<Column> describe_columns(Names names, const Picks& picks) {
  std::vector<Column> columns;
  for (const std::size_t pick : picks) columns.push_back({names[pick], pick + 1});
  return columns;
}

std::string stands_for(const std::string& file, const std::string& own, const std::string& wanted) {
  return file + " has no " + Column{wanted}.label() + ", so " + Column{own}.label() +
         " stands for it";
}

std::string left_out(const std::string& file, Names names, const Picks& columns,
                     const std::string& why) {
  return file + ": left out column" + (columns.size() > 1 ? "s " : " ") +
         list_columns(describe_columns(names, columns)) + " (" + why + ")";
}

std::string list_columns(std::span<const Column> columns) {
  constexpr std::size_t room = 300;
  std::string text;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (text.size() > room) return text + " and " + std::to_string(columns.size() - i) + " more";
    if (const auto [vector, width] = leading_vector(columns.subspan(i)); width > 1) {
      text +=
          (i > 0 ? ", " : "") + Column{vector}.label() + " (" + std::to_string(width) + " values)";
      i += width - 1;
      continue;
    }
    text += (i > 0 ? ", " : "") + columns[i].label();
    const std::size_t first = i;
    while (i + 1 < columns.size() && columns[i].name.empty() && columns[i + 1].name.empty() &&
           columns[i + 1].number == columns[i].number + 1) {
      ++i;
    }
    if (i > first) text += "-" + columns[i].label();
  }
  return text;
}

std::string as_utf8(const std::string& bytes) {
  using nlohmann::json;
  return json::parse(json(bytes).dump(-1, ' ', false, json::error_handler_t::replace));
}

}  // namespace coexec::table
