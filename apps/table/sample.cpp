#include "apps/table/sample.hpp"

#include <functional>
#include <map>

#include "apps/table/literals.hpp"

namespace coexec::table {
namespace {

constexpr std::size_t enough_rows = 200;

void count_cells(SampledRecord& sampled) {
  sampled.numbers = std::ranges::count_if(sampled.cells, &Cell::numeric);
  sampled.words = std::ranges::count(sampled.cells, Cell::word, &Cell::kind);
}

SampledRecord examine(const Record& record, bool comment, Splitter& splitter) {
  SampledRecord sampled{record, comment};
  for (const std::string_view field :
       splitter.split({record.text.substr(comment ? 1 : 0), record.line, record.stray_quote})) {
    sampled.fields.emplace_back(field);
    sampled.cells.push_back(classify(field));
  }
  if (std::ranges::none_of(sampled.cells, &Cell::numeric)) {
    for (std::size_t column = 0; column < sampled.cells.size(); ++column) {
      if (as_list(sampled.fields[column])) sampled.cells[column].kind = Cell::list;
    }
  }
  count_cells(sampled);
  return sampled;
}

/// Such as `#ff0000,1,2`, which may be a comment or a row that starts with a colour.
bool like_a_row(const SampledRecord& sampled) {
  return sampled.fields.size() > 1 &&
         std::any_of(sampled.cells.begin() + 1, sampled.cells.end(), std::mem_fn(&Cell::numeric));
}

/// Such as #DIV/0! or #NAME?, in any language.
bool is_spreadsheet_error(std::string_view field) {
  return (field.ends_with('!') || field.ends_with('?')) && field.size() > 3 &&
         std::ranges::none_of(field, [](char c) { return c == ' ' || (c >= 'a' && c <= 'z'); });
}

/// A line that starts with # is data if it fits a header above it, starts with a spreadsheet's
/// error or, with `hash_rows`, is like a row.
Sample cut(Records records, const Syntax& syntax, bool hash_rows) {
  constexpr std::size_t enough_bytes = std::size_t{1} << 20;
  constexpr std::size_t fewest_rows = 3;
  Sample sample{syntax};
  Splitter splitter(syntax);
  // For each count of fields: how many records have it, and how early the first was.
  std::map<std::size_t, std::pair<std::size_t, std::ptrdiff_t>> votes;
  std::size_t rows = 0;
  std::size_t bytes = 0;
  std::size_t width_above = 0;
  bool above = true;
  for (Record record; rows < enough_rows && (bytes < enough_bytes || rows < fewest_rows) &&
                      records.next(record, above);) {
    bool comment = above && (syntax.comment != 0 ? trimmed(record.text).starts_with(syntax.comment)
                                                 : record.text.starts_with('#') &&
                                                       !record.text.starts_with("#N/A"));
    if (comment && syntax.comment == 0) {
      const SampledRecord as_data = examine(record, false, splitter);
      const bool is_data =
          trimmed(record.text.substr(0, 2)) != "#" &&
          (as_data.fields.size() == width_above || is_spreadsheet_error(as_data.fields.at(0)));
      comment = !is_data && !(hash_rows && like_a_row(as_data));
      if (comment && like_a_row(as_data) && sample.hashed.size() < enough_rows)
        sample.hashed.push_back(as_data);
    }
    // Only the last comment can be a header.
    if (comment && !sample.records.empty() && sample.records.back().comment)
      sample.records.pop_back();
    const SampledRecord& sampled = sample.records.emplace_back(examine(record, comment, splitter));
    if (comment) continue;
    ++rows;
    width_above = sampled.fields.size();
    bytes += record.text.size();
    if (sampled.numbers == 0) continue;
    above = above && sampled.words > sampled.numbers;
    const auto order = -static_cast<std::ptrdiff_t>(rows);
    // A title may have a number in it, but a row of data has fewer words to its numbers.
    votes.try_emplace(sampled.fields.size(), 0, order).first->second.first +=
        sampled.words > sampled.numbers ? 1 : 2;
  }
  const auto most =
      std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; });
  if (most != votes.end()) sample.columns = most->first;
  return sample;
}

/// A list is a word unless its column has mostly such. So is a name such as 25% or $10 in the first
/// line that fits.
void demote_odd_cells(Sample& sample) {
  const auto dressed = [](const Cell& cell) { return cell.unit != 0 || cell.kind == Cell::list; };
  std::vector<std::ptrdiff_t> balance(sample.columns);
  for (const SampledRecord& record : sample.records) {
    for (std::size_t column = 0; column < sample.columns && sample.is_row(record); ++column) {
      const Cell& cell = record.cells[column];
      balance[column] += dressed(cell) ? 1 : cell.numeric() ? -1 : 0;
    }
  }
  bool first = true;
  for (SampledRecord& record : sample.records) {
    const bool fits = record.cells.size() == sample.columns;
    for (std::size_t column = 0; column < record.cells.size(); ++column) {
      Cell& cell = record.cells[column];
      const bool may_be_word =
          cell.kind == Cell::list ||
          (first && (cell.kind == Cell::unmarked || cell.unit == unit_of("%")));
      if (dressed(cell) && (!fits || (may_be_word && balance[column] <= 0))) cell = {};
    }
    first = first && (!fits || record.comment);
    count_cells(record);
  }
}

std::vector<Content> shape_of(const Sample& sample) {
  std::vector<Content> shape(sample.columns, Content::text);
  std::vector<std::ptrdiff_t> balance(sample.columns);
  for (const SampledRecord& record : sample.records) {
    for (std::size_t column = 0; column < sample.columns && sample.is_row(record); ++column) {
      const Cell& cell = record.cells[column];
      constexpr std::ptrdiff_t one = units_to_a_number;
      balance[column] += cell.unit != 0            ? 1
                         : cell.numeric()          ? one
                         : cell.kind == Cell::word ? -one
                                                   : 0;
      if (cell.numeric() && shape[column] != Content::lists)
        shape[column] = cell.kind == Cell::list ? Content::lists : Content::numbers;
    }
  }
  for (std::size_t column = 0; column < sample.columns; ++column) {
    if (balance[column] < 0) shape[column] = Content::text;
  }
  return shape;
}

}  // namespace

bool Sample::uniform() const {
  const auto first = std::ranges::find_if(records, [&](const auto& one) { return is_row(one); });
  return columns > 0 && std::all_of(first, records.end(), [&](const SampledRecord& record) {
           return record.comment || record.fields.size() == columns;
         });
}

Sample take_sample(const std::string& name, std::string_view text, const Syntax& syntax,
                   std::size_t line) {
  Sample sample = cut({name, text, syntax, line}, syntax, false);
  // With nothing below them, the lines that start with # are the table.
  if (sample.columns == 0 && !sample.hashed.empty() && sample.records.back().comment)
    sample = cut({name, text, syntax, line}, syntax, true);
  demote_odd_cells(sample);
  sample.syntax.shape = shape_of(sample);
  sample.syntax.padded = std::ranges::any_of(sample.records, [&](const SampledRecord& row) {
    return sample.is_row(row) && !row.record.text.starts_with('#') &&
           (syntax.delimiter == spaces ||
            row.record.text.find(std::string{syntax.delimiter, ' '}) != npos);
  });
  return sample;
}

}  // namespace coexec::table
