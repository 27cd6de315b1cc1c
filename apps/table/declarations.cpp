#include "apps/table/declarations.hpp"

#include <strings.h>

#include <charconv>

#include "apps/table/literals.hpp"
#include "apps/table/read_options.hpp"

namespace coexec::table {
namespace {

/// In either case.
bool starts_with_word(std::string_view text, std::string_view word) {
  return text.size() >= word.size() && strncasecmp(text.data(), word.data(), word.size()) == 0;
}

std::optional<std::size_t> count_in(std::string_view text) {
  std::size_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  return error == std::errc() && end == text.end() ? std::optional(count) : std::nullopt;
}

std::string_view below(std::string_view text, const Record& record) {
  const auto end = static_cast<std::size_t>(record.text.end() - text.begin());
  return text.substr(std::min(text.size(), end + 1));
}

void add_attribute(std::string_view line, Declarations& declared) {
  std::vector<std::string_view> words;
  split_literals(line, spaces, words);
  words.resize(3);
  // A list of classes need not have a space before it.
  const bool quoted = words[1].starts_with('\'') || words[1].starts_with('"');
  append_unquoted(words[1].substr(0, quoted ? npos : words[1].find('{')),
                  declared.names.emplace_back());
  declared.is_text.push_back(!starts_with_word(words[2], "numeric") &&
                             !starts_with_word(words[2], "real") &&
                             !starts_with_word(words[2], "integer"));
}

/// A label, and then `index:value` with rising indices. Times of day do not count.
bool is_libsvm_row(std::span<const std::string_view> fields, bool& sure) {
  if (fields.empty() || fields[0].find_first_not_of("0123456789+-.,eE") != npos) return false;
  std::optional<std::size_t> last;
  for (const std::string_view field : fields.subspan(1)) {
    if (field.starts_with('#')) break;
    if (field.starts_with("qid:")) continue;
    const std::size_t colon = field.find(':');
    const std::optional<std::size_t> index = count_in(field.substr(0, colon));
    if (colon == npos || index <= last || !classify(field.substr(colon + 1)).numeric())
      return false;
    const bool a_time =
        *index <= 24 && field.size() == colon + 3 && count_in(field.substr(colon + 1));
    sure = sure || (last && !a_time);
    last = index;
  }
  return true;
}

}  // namespace

std::optional<Declarations> arff_declarations(const std::string& name, std::string_view text) {
  Declarations declared{
      .syntax = {.newline = newline_of(text), .quoting = Quoting::literals, .comment = '%'}};
  Records records(name, text, declared.syntax);
  Record record;
  if (!records.next(record) || !starts_with_word(trimmed(record.text), "@relation"))
    return std::nullopt;
  while (records.next(record) && !starts_with_word(trimmed(record.text), "@data") &&
         declared.names.size() <= most_columns) {
    if (starts_with_word(trimmed(record.text), "@attribute")) add_attribute(record.text, declared);
  }
  declared.body = below(text, record);
  declared.first_line = record.line + 1;
  if (declared.names.empty() || !records.next(record))
    throw Error(name + " is an ARFF file with no @attribute lines, or no rows after @data");
  if (trimmed(record.text).starts_with('{')) {
    throw Error(name +
                " is a sparse ARFF file, and coexec reads only dense data. Save it as dense ARFF "
                "or as CSV.");
  }
  if (record.text.find(',') == npos)
    declared.syntax.delimiter = record.text.find('\t') == npos ? spaces : '\t';
  return declared;
}

std::optional<Declarations> declared_counts(const Sample& sample, std::string_view text) {
  if (sample.records.size() < 2 || sample.columns < 2) return std::nullopt;
  const Record& first = sample.records[0].record;
  std::vector<std::string_view> counts;
  split_literals(first.text.substr(0, 64), spaces, counts);
  if (counts.size() != 2 || !count_in(counts[0]) || !count_in(counts[1])) return std::nullopt;
  const bool words = *count_in(counts[1]) + 1 == sample.columns;
  const bool could_be_row =
      sample.records[0].fields.size() == sample.columns && sample.syntax.shape[0] != Content::text;
  if (could_be_row || (!words && count_in(counts[1]) != sample.columns)) return std::nullopt;

  Declarations declared{std::vector<std::string>(sample.columns),
                        std::vector<bool>(sample.columns),
                        count_in(counts[0]),
                        below(text, first),
                        first.line + 1,
                        sample.syntax};
  declared.is_text[0] = words;
  if (words && sample.syntax.delimiter == spaces && sample.syntax.quoting == Quoting::unless_rows)
    declared.syntax.quoting = Quoting::none;
  return declared;
}

void refuse_other_formats(const std::string& name, std::string_view text) {
  constexpr std::size_t enough_rows = 20;
  const std::string_view head = text.substr(0, 4096);
  const std::size_t brace = head.find_first_not_of("[ \t\r\n");
  if (brace != npos && head[brace] == '{' &&
      head.substr(std::min(head.size(), head.find_first_not_of(" \t\r\n", brace + 1)))
          .starts_with('"') &&
      head.find("\":") != npos) {
    throw Error(name +
                " is JSON with named fields, which coexec does not read as a table. Save it as CSV "
                "or Parquet.");
  }
  if (starts_with_word(head, "%%MatrixMarket"))
    throw Error(name + " is a Matrix Market file, which coexec does not read. Save it as .npy.");

  const Syntax syntax{
      .delimiter = spaces, .newline = newline_of(text), .quoting = Quoting::none, .comment = '#'};
  Records records(name, text, syntax);
  Splitter splitter(syntax);
  bool sure = false;
  Record record;
  for (std::size_t row = 0; row < enough_rows && records.next(record); ++row) {
    if (!is_libsvm_row(splitter.split(record), sure)) return;
  }
  if (!sure) return;
  throw Error(name +
              " is in the sparse format of LIBSVM and SVMlight, and coexec reads only dense data. "
              "Save it as CSV or .npy.");
}

}  // namespace coexec::table
