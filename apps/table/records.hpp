// Cuts text into records.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "apps/table/splitter.hpp"

namespace coexec::table {

constexpr std::size_t no_line = std::string_view::npos;

/// The first line of each kind that might have been meant another way.
struct Oddities {
  enum Kind {
    emptied,        ///< Skipped between rows, since all its cells are empty.
    commented_row,  ///< A comment that would be a row without its #.
    hash_row,       ///< A row that starts as a comment does.
    stray_quote,
    merged_first,  ///< The ends of a record, two of whose lines would be rows as they stand.
    merged_last,
    kinds,
  };

  Oddities() { lines.fill(no_line); }

  void note(Kind kind, std::size_t line) { lines.at(kind) = std::min(lines.at(kind), line); }
  void include(const Oddities& other, std::size_t shift = 0);

  std::array<std::size_t, kinds> lines{};
};

/// Skips blank records and comments. A quoted field may span lines.
class Records {
 public:
  /// `text` starts on line `line` of the file called `name`.
  Records(std::string_view name, std::string_view text, const Syntax& syntax, std::size_t line = 1)
      : name_(name), rest_(text), syntax_(syntax), line_(line), no_quote_until_(text.data()) {}

  /// False at the end. Throws at a line that is too long, or a quote that cannot be right.
  bool next(Record& record, bool keep_comments = false);
  const Oddities& oddities() const { return oddities_; }
  /// Whether it has a row's fields, and no word where a row has a number.
  bool has_shape(const Record& line);
  /// The same for a line that starts with #, unless it is spaced as prose is and the rows are not.
  bool is_hashed_row(std::string_view line);

 private:
  struct Tally {
    std::size_t rows = 0;
    std::size_t others = 0;
  };

  /// A quick test, by the count of delimiters.
  bool has_room_for(std::size_t rows, std::string_view text) const;
  std::size_t end_of_line(std::size_t from) const;
  bool has_quote_before(std::size_t end);
  std::size_t end_of_quoted_record(std::size_t end, Record& record);
  bool ends_field(std::size_t quote) const;
  /// Of a quote that is open at `end`, where its line ends.
  bool is_stray(std::size_t opening, std::size_t end, std::size_t closing);
  /// As they stand, with quotes as characters.
  Tally rows_in(std::string_view lines);
  /// Whether the next line is, at a glance, neither blank nor a comment.
  bool starts_plainly() const;
  bool blank(std::string_view text) const;
  bool starts_comment(std::string_view line) const;
  bool is_comment(std::string_view line);

  std::string_view name_;
  std::string_view rest_;
  const Syntax& syntax_;
  std::size_t line_;
  const char* no_quote_until_;
  std::optional<Splitter> splitter_;
  Oddities oddities_;
};

/// What ends the text's lines.
char newline_of(std::string_view text);

/// Throws if there is a NUL byte in this text of the file called `name`, and says on which line.
/// Call it before any other complaint: an editor may not show the byte, and it ends a message.
void refuse_nul(std::string_view name, const Record& record, char newline,
                std::string_view remedy = "Remove it, or export the table again.");

}  // namespace coexec::table
