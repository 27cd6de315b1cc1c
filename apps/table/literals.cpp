#include "apps/table/literals.hpp"

#include <algorithm>
#include <cctype>

#include "apps/table/cell.hpp"
#include "apps/table/read_options.hpp"
#include "apps/table/syntax.hpp"

namespace coexec::table {
namespace {

bool opens(char c) { return c == '[' || c == '(' || c == '{'; }
bool closes(char c) { return c == ']' || c == ')' || c == '}'; }
bool is_quote(char c) { return c == '"' || c == '\''; }

/// Calls `use(place, depth)` for each character outside strings, with the brackets that are open
/// after it, and returns those left open. A quote after a letter, or with no mate, starts none.
template <class Use>
int walk(std::string_view text, Use use) {
  int depth = 0;
  char unmated = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (is_quote(c) && c != unmated &&
        (at == 0 || std::isalnum(static_cast<unsigned char>(text[at - 1])) == 0)) {
      std::size_t end = at + 1;
      while (end < text.size() && text[end] != c) end += text[end] == '\\' ? 2 : 1;
      if (end < text.size()) {
        at = end;
        continue;
      }
      unmated = c;
    }
    depth += opens(c) ? 1 : closes(c) ? -1 : 0;
    use(at, depth);
  }
  return depth;
}

bool in_brackets(std::string_view text) {
  return text.size() >= 2 && opens(text.front()) && closes(text.back());
}

/// From the bracket on, in `array([1, 2])` or `x = [[1, 2],`.
std::string_view without_call(std::string_view text) {
  const std::size_t first =
      text.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.");
  if (first == npos) return text;
  const std::string_view rest = text.substr(first);
  if (rest.starts_with(" = [")) return rest.substr(3);
  return rest.starts_with("([") ? rest : text;
}

}  // namespace

void split_literals(std::string_view text, char delimiter, std::vector<std::string_view>& fields) {
  std::size_t start = 0;
  const auto end_field = [&](std::size_t end) {
    const std::string_view field = trimmed(text.substr(start, end - start));
    if ((delimiter != spaces || !field.empty()) && fields.size() <= most_columns)
      fields.push_back(field);
    start = end + 1;
  };
  walk(text, [&](std::size_t at, int depth) {
    if (depth <= 0 && (delimiter == spaces ? is_space(text[at]) : text[at] == delimiter))
      end_field(at);
  });
  end_field(text.size());
}

void append_unquoted(std::string_view field, std::string& text) {
  if (field.size() < 2 || !is_quote(field.front()) || field.back() != field.front())
    return (void)text.append(field);
  for (std::size_t at = 1; at + 1 < field.size(); ++at) {
    if (field[at] == '\\' && (is_quote(field[at + 1]) || field[at + 1] == '\\')) ++at;
    text += field[at];
  }
}

std::optional<std::string_view> inside_brackets(std::string_view line) {
  const auto tidy = [&] {
    line = trimmed(line);
    if (line.ends_with(',')) line = trimmed(line.substr(0, line.size() - 1));
  };
  tidy();
  // The usual row is quickly seen to have nothing else of note.
  const auto of_note = [](char c) { return c > 'Z' ? c != 'e' : c < '+' && c != ' '; };
  if (line.starts_with('[') && line.ends_with(']') && std::ranges::count_if(line, of_note) == 2) {
    line = line.substr(1, line.size() - 2);
    tidy();
    return line;
  }
  if (const std::size_t note = line.rfind("], dtype="); note != npos)
    line = line.substr(0, note + 1);
  line = without_call(line);
  int open = walk(line, [](std::size_t, int) {});
  for (; open > 0 && !line.empty() && opens(line.front()); --open, tidy()) line.remove_prefix(1);
  for (; open < 0 && !line.empty() && closes(line.back()); ++open, tidy()) line.remove_suffix(1);
  if (line.empty()) return line;
  std::size_t closed_at = npos;
  walk(line, [&](std::size_t at, int depth) {
    if (depth == 0) closed_at = std::min(closed_at, at);
  });
  if (!in_brackets(line) || closed_at + 1 != line.size()) return std::nullopt;
  // One number in parentheses may be a loss.
  if (line[0] == '(' && line.find_first_of(",; \t") == npos) return std::nullopt;
  line = line.substr(1, line.size() - 2);
  tidy();
  return line;
}

std::string_view before_comment(std::string_view line, char mark) {
  std::size_t end = line.find(mark) == npos ? line.size() : npos;
  if (end == npos)
    walk(line, [&](std::size_t at, int) { end = std::min(end, line[at] == mark ? at : npos); });
  return line.substr(0, end);
}

bool starts_wrapped_list(std::string_view line) {
  line = without_call(trimmed(line));
  return line.substr(0, 2).find('[') != npos &&
         line.find_first_not_of("([0123456789+-.,e \t") == npos &&
         line.find_first_of("0123456789") < line.find_last_of(", \t");
}

void append_items(std::string_view cell, std::vector<std::string_view>& items) {
  const auto is_white = [](char c) { return is_space(c) || c == '\n'; };
  const auto tidy = [&](std::string_view text) {
    while (!text.empty() && is_white(text.front())) text.remove_prefix(1);
    while (!text.empty() && is_white(text.back())) text.remove_suffix(1);
    return text;
  };
  if (const std::string_view call = without_call(cell);
      call.starts_with("([") && call.ends_with(')'))
    cell = call.substr(1, call.rfind(']'));
  while (in_brackets(cell)) cell = tidy(cell.substr(1, cell.size() - 2));
  const char separator = cell.find(';') != npos   ? ';'
                         : cell.find('|') != npos ? '|'
                         : cell.find(',') != npos ? ','
                                                  : spaces;
  const auto separates = [&](char c) { return separator == spaces ? is_white(c) : c == separator; };
  for (const std::size_t most = items.size() + most_columns;
       !cell.empty() && items.size() <= most;) {
    const auto end = static_cast<std::size_t>(std::ranges::find_if(cell, separates) - cell.begin());
    items.push_back(tidy(cell.substr(0, end)));
    cell = tidy(cell.substr(std::min(cell.size(), end + 1)));
  }
}

std::optional<List> as_list(std::string_view cell) {
  std::vector<std::string_view> items;
  append_items(cell, items);
  List list{items.size(), in_brackets(without_call(cell))};
  std::size_t numbers = 0;
  for (const std::string_view item : items) {
    if (item.find_first_of("[]") != npos) return std::nullopt;
    const Cell value = classify(item);
    // Telephone numbers and codes have these.
    const bool padded = item.starts_with('+') || (item.size() > 1 && item[0] == '0');
    const bool whole = item.find_first_not_of("+-0123456789") == npos;
    if (!list.bracketed && (value.kind == Cell::word || !value.plain || (padded && whole)))
      return std::nullopt;
    numbers += value.numeric() ? 1 : 0;
    list.real = list.real || (value.numeric() && !whole);
  }
  if (2 * numbers <= items.size() || (!list.bracketed && numbers < 2)) return std::nullopt;
  return list;
}

}  // namespace coexec::table
