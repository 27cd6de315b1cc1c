#include "apps/table/declarations.hpp"

#include <strings.h>

#include "apps/table/literals.hpp"
#include "apps/table/read_options.hpp"

namespace coexec::table {
namespace {

/// In either case.
bool starts_with_word(std::string_view text, std::string_view word) {
  return text.size() >= word.size() && strncasecmp(text.data(), word.data(), word.size()) == 0;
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

/// Labels, and then `index:value`. It makes one `sure` unless it might hold a few times.
bool is_libsvm_row(std::span<const std::string_view> fields, bool& sure) {
  constexpr std::size_t most_times = 4;
  std::size_t pairs = 0;
  for (const std::string_view field : fields) {
    if (field.starts_with('#')) break;
    if (field.starts_with("qid:") ||
        (pairs == 0 && field.find_first_not_of("0123456789+-.,eE") == npos))
      continue;
    const std::size_t colon = field.find(':');
    if (colon == npos || !count_in(field.substr(0, colon))) return false;
    const std::string_view value = field.substr(colon + 1);
    if (!classify(value).numeric()) return false;
    const std::string_view whole = value.substr(0, value.find('.'));
    ++pairs;
    sure = sure || pairs > most_times || whole.size() != 2 || count_in(whole).value_or(60) >= 60;
  }
  // A table may have one column of ratios, but then it has more than a label before them.
  return pairs == 0 || fields.size() < 2 || fields[1].find(':') != npos;
}

}  // namespace

std::optional<Declarations> arff_declarations(const std::string& name, std::string_view text,
                                              char newline) {
  Declarations declared{
      .syntax = {.newline = newline, .quoting = Quoting::literals, .comment = '%'}};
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

void refuse_other_formats(const std::string& name, std::string_view text, char newline) {
  const std::string_view head = text.substr(0, 4096);
  const std::size_t brace = head.find_first_not_of("[ \t\r\n");
  const std::size_t key =
      brace != npos && head[brace] == '{' ? head.find_first_not_of(" \t\r\n", brace + 1) : npos;
  if (key != npos && (head[key] == '"' || head[key] == '\'') &&
      head.find(std::string{head[key], ':'}) != npos) {
    throw Error(name +
                " is JSON, or the like, with named fields, which coexec does not read as a table. "
                "Save it as CSV or Parquet.");
  }
  if (starts_with_word(head, "%%MatrixMarket"))
    throw Error(name + " is a Matrix Market file, which coexec does not read. Save it as .npy.");
  if (starts_wrapped_list(text.substr(0, text.substr(0, longest_line).find(newline)))) {
    throw Error(name +
                " has rows in brackets that run over several lines, as NumPy prints long ones. "
                "Save the array with numpy.save or numpy.savetxt.");
  }
}

void refuse_libsvm(const std::string& name, std::string_view text, char newline) {
  constexpr std::size_t enough_rows = 20;
  const Syntax syntax{
      .delimiter = spaces, .newline = newline, .quoting = Quoting::none, .comment = '#'};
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
              "Save it as CSV or .npy or, if it is a table, choose its numbers with --columns.");
}

}  // namespace coexec::table
