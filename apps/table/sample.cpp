#include "apps/table/sample.hpp"

#include <algorithm>
#include <functional>
#include <map>

#include "apps/table/read_options.hpp"

namespace coexec::table {
namespace {

SampledRecord examine(const Record& record, bool comment, Splitter& splitter) {
  SampledRecord sampled{record, comment};
  for (const std::string_view field : splitter.split(record.text.substr(comment ? 1 : 0))) {
    sampled.fields.emplace_back(field);
    const Cell cell = sampled.cells.emplace_back(classify(field));
    sampled.numbers += cell.numeric() ? 1 : 0;
    sampled.words += cell.kind == Cell::word ? 1 : 0;
  }
  return sampled;
}

/// Such as `#ff0000,1,2`, which may be a comment or a row that starts with a colour.
bool like_a_row(const SampledRecord& sampled) {
  return !sampled.record.text.starts_with("# ") && sampled.fields.size() > 1 &&
         std::any_of(sampled.cells.begin() + 1, sampled.cells.end(), std::mem_fn(&Cell::numeric));
}

/// Such as #DIV/0! or #NAME?, in any language.
bool is_spreadsheet_error(std::string_view field) {
  return (field.ends_with('!') || field.ends_with('?')) && field.size() > 3 &&
         std::ranges::none_of(field, [](char c) { return c == ' ' || (c >= 'a' && c <= 'z'); });
}

/// A line that starts with # is data if it fits a header above it, starts with a spreadsheet's
/// error or, with `hash_rows`, is like a row.
Sample cut(const std::string& name, std::string_view text, char newline, char delimiter,
           bool hash_rows) {
  constexpr std::size_t enough_rows = 200;
  constexpr std::size_t enough_bytes = std::size_t{1} << 20;
  constexpr std::size_t fewest_rows = 3;
  Sample sample{delimiter};
  Records records(name, text, delimiter, newline);
  Splitter splitter(delimiter);
  // For each count of fields: how many records have it, and how early the first was.
  std::map<std::size_t, std::pair<std::size_t, std::ptrdiff_t>> votes;
  std::size_t rows = 0;
  std::size_t bytes = 0;
  std::size_t width_above = 0;
  bool above = true;
  for (Record record; rows < enough_rows && (bytes < enough_bytes || rows < fewest_rows) &&
                      records.next(record, above);) {
    bool comment = above && record.text.starts_with('#') && !record.text.starts_with("#N/A");
    if (comment && trimmed(record.text.substr(0, 2)) != "#") {
      const SampledRecord as_data = examine(record, false, splitter);
      comment = as_data.fields.size() != width_above && !is_spreadsheet_error(as_data.fields[0]) &&
                !(hash_rows && like_a_row(as_data));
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

/// With no header, what follows decides: nothing, or rows that start with text.
Sample cut(const std::string& name, std::string_view text, char newline, char delimiter) {
  Sample sample = cut(name, text, newline, delimiter, false);
  const std::vector<SampledRecord>& records = sample.records;
  const bool hash_rows =
      !records.empty() && records[0].comment && like_a_row(records[0]) &&
      (records.size() == 1 || (records[1].fields.size() == records[0].fields.size() &&
                               records[1].numbers > 0 && records[1].cells[0].kind == Cell::word));
  if (hash_rows) return cut(name, text, newline, delimiter, true);
  return sample;
}

/// More numbers first, then fewer words.
std::pair<std::size_t, std::ptrdiff_t> merit(const Sample& sample) {
  std::pair<std::size_t, std::ptrdiff_t> total;
  for (const SampledRecord& record : sample.records) {
    if (record.comment || record.fields.size() != sample.columns || record.numbers == 0) continue;
    total.first += record.numbers;
    total.second -= static_cast<std::ptrdiff_t>(record.words);
  }
  return total;
}

/// Whether this delimiter is plainly the right one: it cuts every record alike, and leaves no field
/// that is only a list of numbers. Others may then make more numbers, but out of addresses or
/// decimal commas.
bool settles(const Sample& sample) {
  const auto is_list = [](const std::string& field) {
    return field.find_first_not_of("0123456789+-.,eE \t") == std::string::npos &&
           field.find_first_of(" \t") != std::string::npos;
  };
  const auto first = std::ranges::find_if(sample.records, [](const SampledRecord& record) {
    return !record.comment && record.fields.size() > 1;
  });
  return sample.columns > 1 && std::all_of(first, sample.records.end(), [&](const auto& record) {
           return record.comment || (record.fields.size() == sample.columns &&
                                     std::ranges::none_of(record.fields, is_list));
         });
}

}  // namespace

Sample take_sample(const std::string& name, std::string_view text, char newline, char delimiter) {
  if (delimiter != 0) return cut(name, text, newline, delimiter);
  std::optional<Sample> best;
  std::exception_ptr failure;
  for (const char candidate : {'\t', ';', ',', '|', spaces}) {
    if (best && settles(*best)) break;
    try {
      Sample sample = cut(name, text, newline, candidate);
      if (!best || merit(sample) > merit(*best)) best = std::move(sample);
    } catch (const Error&) {
      failure = std::current_exception();
    }
  }
  if (failure && (!best || best->columns <= 1)) std::rethrow_exception(failure);
  return std::move(best.value());
}

}  // namespace coexec::table
