// Cuts text into records, and records into fields.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct csv_parser;

namespace coexec::table {

/// A delimiter that stands for any run of spaces and tabs.
constexpr char spaces = ' ';

constexpr std::size_t no_line = std::string_view::npos;

struct Record {
  std::string_view text;
  std::size_t line = 0;
};

/// Skips blank records, and comments that start with "# ". A quoted field may span lines.
class Records {
 public:
  /// `text` starts on line `line` of the file called `name`.
  Records(std::string_view name, std::string_view text, char delimiter, char newline,
          std::size_t line = 1)
      : name_(name), rest_(text), delimiter_(delimiter), newline_(newline), line_(line) {}

  /// False at the end. Throws at a line that is too long, or a quote that is never closed.
  bool next(Record& record, bool keep_comments = false);
  /// The first line so far that was skipped because all its cells are empty.
  std::size_t emptied_line() const { return emptied_line_; }

 private:
  std::size_t end_of_line(std::size_t from) const;
  std::size_t end_of_quoted_record(std::size_t end) const;
  bool blank(std::string_view text) const;

  std::string_view name_;
  std::string_view rest_;
  char delimiter_;
  char newline_;
  std::size_t line_;
  std::size_t emptied_line_ = no_line;
};

class Splitter {
 public:
  explicit Splitter(char delimiter);

  /// The fields, unquoted and trimmed. They are valid until the next call. Stops soon after
  /// `most_columns`.
  const std::vector<std::string_view>& split(std::string_view record);

 private:
  void split_quoted(std::string_view record);

  char delimiter_;
  std::vector<std::string_view> fields_;
  std::string unquoted_;
  std::shared_ptr<csv_parser> parser_;
};

std::string_view trimmed(std::string_view text);

/// What ends the text's lines.
char newline_of(std::string_view text);

/// Throws if there is a NUL byte in this text of the file called `name`, and says on which line.
/// Call it before any other complaint: an editor may not show the byte, and it ends a message.
void refuse_nul(std::string_view name, const Record& record, char newline,
                std::string_view remedy = "Remove it, or export the table again.");

}  // namespace coexec::table
