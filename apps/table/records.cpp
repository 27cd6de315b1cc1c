#include "apps/table/records.hpp"

#include <algorithm>

#include "apps/table/cell.hpp"
#include "apps/table/literals.hpp"
#include "apps/table/read_options.hpp"

namespace coexec::table {

char newline_of(std::string_view text) {
  const std::string_view head = text.substr(0, std::size_t{1} << 20);
  return std::ranges::count(head, '\r') > 4 * std::ranges::count(head, '\n') ? '\r' : '\n';
}

void refuse_nul(std::string_view name, const Record& record, char newline,
                std::string_view remedy) {
  const std::size_t at = record.text.find('\0');
  if (at == npos) return;
  const std::size_t line = record.line + std::ranges::count(record.text.substr(0, at), newline);
  throw Error(std::string(name) + " line " + std::to_string(line) +
              " has a NUL byte, so it is not UTF-8 text. " + std::string(remedy));
}

void Oddities::include(const Oddities& other, std::size_t shift) {
  for (std::size_t kind = 0; kind < kinds; ++kind) {
    if (other.lines.at(kind) != no_line) note(Kind(kind), other.lines.at(kind) + shift);
  }
}

std::size_t Records::end_of_line(std::size_t from) const {
  const std::size_t end =
      std::min(rest_.size(), rest_.substr(0, longest_line + 1).find(syntax_.newline, from));
  if (end > longest_line) {
    refuse_nul(name_, {rest_.substr(0, end), line_}, syntax_.newline);
    throw Error(std::string(name_) + " line " + std::to_string(line_) +
                " is longer than the limit of " + std::to_string(longest_line >> 20) + " MiB");
  }
  return end;
}

bool Records::has_room_for(std::size_t rows, std::string_view text) const {
  if (syntax_.shape.empty()) return false;
  const auto delimiters = static_cast<std::size_t>(std::ranges::count(text, syntax_.delimiter));
  return syntax_.delimiter == spaces || delimiters >= rows * (syntax_.shape.size() - 1);
}

bool Records::has_shape(const Record& line) {
  const std::vector<Content>& shape = syntax_.shape;
  if (!has_room_for(1, line.text)) return false;
  if (!splitter_) splitter_.emplace(syntax_);
  const std::span fields = splitter_->split(line);
  if (!has_width(fields, shape.size())) return false;
  bool any = false;
  for (std::size_t column = 0; column < shape.size(); ++column) {
    if (shape[column] == Content::text) continue;
    const Cell::Kind kind = classify(fields[column]).kind;
    if (kind == Cell::word && (shape[column] != Content::lists || !as_list(fields[column])))
      return false;
    any = any || !fields[column].empty();
  }
  return any;
}

bool Records::is_hashed_row(std::string_view line) {
  const std::size_t last = line.rfind(syntax_.delimiter);
  const bool prose = !syntax_.padded && last != npos && line.substr(last + 1).starts_with(' ');
  return !prose && has_shape({line});
}

Records::Tally Records::rows_in(std::string_view lines) {
  Tally tally;
  for (std::size_t end = 0; end != npos; lines.remove_prefix(end == npos ? 0 : end + 1)) {
    const std::string_view line = lines.substr(0, end = lines.find(syntax_.newline));
    if (has_shape({line, 0, true})) {
      ++tally.rows;
    } else if (!blank(line) && !starts_comment(line)) {
      ++tally.others;
    }
  }
  return tally;
}

bool Records::ends_field(std::size_t quote) const {
  std::size_t next = quote + 1;
  const auto separates = [&](char c) {
    return c == syntax_.newline ||
           (syntax_.delimiter == spaces ? is_space(c) : c == syntax_.delimiter);
  };
  while (next < rest_.size() && !separates(rest_[next]) && is_space(rest_[next])) ++next;
  return next == rest_.size() || separates(rest_[next]);
}

// A part of the text that ends before `closing` gives the same answer, as it must: rows are found
// in the whole, and parsed in pieces.
bool Records::is_stray(std::size_t opening, std::size_t end, std::size_t closing) {
  // A last field such as an address, whose few lines may look like rows by chance.
  constexpr std::size_t few_lines = 3;
  if (syntax_.quoting == Quoting::within_lines) return true;
  if (syntax_.quoting != Quoting::unless_rows || !has_shape({rest_.substr(0, end), 0, true}))
    return false;
  if (closing == npos || !ends_field(closing)) return true;
  const Tally lines = rows_in(rest_.substr(0, rest_.find(syntax_.newline, closing)));
  const bool last_field = rest_.substr(opening, end - opening).find(syntax_.delimiter) == npos;
  return lines.others == 0 && !(last_field && lines.rows <= few_lines);
}

// A quote opens a field only at its start: elsewhere it is an inch mark.
std::size_t Records::end_of_quoted_record(std::size_t end, Record& record) {
  const char delimiter = syntax_.delimiter;
  const std::size_t first_end = end;
  const std::string_view reach = rest_.substr(0, longest_line + 1);
  bool well_formed = true;
  for (std::size_t at = 0; (at = rest_.substr(0, end).find('"', at)) != npos; ++at) {
    std::size_t before = at;
    while (before > 0 && rest_[before - 1] != delimiter && is_space(rest_[before - 1])) --before;
    const bool after_space = delimiter == spaces && before < at;
    if (before > 0 && rest_[before - 1] != delimiter && !after_space) continue;
    const std::size_t opening = at;
    // Two quotes inside stand for one.
    while ((at = reach.find('"', at + 1)) != npos && rest_.substr(at + 1).starts_with('"')) ++at;
    if (at < end) continue;
    if (end == first_end && is_stray(opening, end, at)) {
      record.stray_quote = true;
      oddities_.note(Oddities::stray_quote, line_);
      return end;
    }
    if (at == npos) {
      throw Error(std::string(name_) + " line " + std::to_string(line_) +
                  " has a quote that is never closed. Use --no-quotes if quotes are only text.");
    }
    well_formed = well_formed && ends_field(at);
    end = end_of_line(at);
  }
  if (end == first_end) return end;

  const std::size_t first_line = line_;
  line_ += std::ranges::count(rest_.substr(0, end), syntax_.newline);
  if (oddities_.lines[Oddities::merged_first] != no_line && well_formed) return end;
  if (!has_room_for(2, rest_.substr(0, end)) || rows_in(rest_.substr(0, end)).rows < 2) return end;
  if (!well_formed) {
    throw Error(std::string(name_) + " line " + std::to_string(first_line) +
                " has a quote that would make one field of the rows down to line " +
                std::to_string(line_) + ". Remove it, or use --no-quotes.");
  }
  oddities_.note(Oddities::merged_first, first_line);
  oddities_.note(Oddities::merged_last, line_);
  return end;
}

bool Records::starts_plainly() const {
  // The minus sign, the point and the digits, in one comparison: signs come at random.
  const char first = rest_[0];
  return first >= '-' && first <= '9' && first != syntax_.delimiter;
}

bool Records::blank(std::string_view text) const {
  if (syntax_.enclosed && text.find_first_not_of("[](){}, \t\r") == npos) return true;
  // \x1a is the end-of-file mark of DOS.
  return std::ranges::all_of(
      text, [&](char c) { return is_space(c) || c == syntax_.delimiter || c == '\x1a'; });
}

bool Records::starts_comment(std::string_view line) const {
  if (syntax_.comment != 0) return trimmed(line).starts_with(syntax_.comment);
  return line.starts_with("# ") || trimmed(line) == "#";
}

bool Records::is_comment(std::string_view line) {
  if (!starts_comment(line)) return false;
  if (syntax_.comment != 0) return true;
  if (is_hashed_row(line)) {
    oddities_.note(Oddities::hash_row, line_);
    return false;
  }
  if (has_shape({line.substr(1)})) oddities_.note(Oddities::commented_row, line_);
  return true;
}

// Short lines are searched several at a time. A longer stretch would wait for memory.
bool Records::has_quote_before(std::size_t end) {
  constexpr std::size_t stretch = 256;
  if (no_quote_until_ < rest_.data() + end) {
    const std::string_view ahead = rest_.substr(0, std::max(end, stretch));
    no_quote_until_ = ahead.data() + std::min(ahead.size(), ahead.find('"'));
  }
  return no_quote_until_ < rest_.data() + end;
}

bool Records::next(Record& record, bool keep_comments) {
  const bool quotes = syntax_.quoting != Quoting::none && syntax_.quoting != Quoting::literals;
  std::size_t emptied = no_line;
  while (!rest_.empty()) {
    std::size_t end = end_of_line(0);
    const bool plain = starts_plainly();
    const bool comment = !plain && is_comment(rest_.substr(0, end));
    record = {{}, line_};
    if (quotes && !comment && has_quote_before(end)) end = end_of_quoted_record(end, record);
    ++line_;
    record.text = rest_.substr(0, end);
    rest_.remove_prefix(std::min(rest_.size(), end + 1));
    if (comment ? keep_comments : plain || !blank(record.text)) {
      if (emptied != no_line) oddities_.note(Oddities::emptied, emptied);
      return true;
    }
    const bool has_cells =
        syntax_.shape.size() == 1 ||
        (syntax_.delimiter != spaces && record.text.find(syntax_.delimiter) != npos);
    if (!comment && has_cells && !syntax_.enclosed) emptied = std::min(emptied, record.line);
  }
  return false;
}

}  // namespace coexec::table
