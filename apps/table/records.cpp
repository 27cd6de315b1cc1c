#include "apps/table/records.hpp"

#include <csv.h>

#include <algorithm>

#include "apps/table/read_options.hpp"

namespace coexec::table {
namespace {

constexpr auto none = std::string_view::npos;

bool is_space(char c) { return c == ' ' || c == '\t' || c == '\r'; }

}  // namespace

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

char newline_of(std::string_view text) {
  const std::string_view head = text.substr(0, std::size_t{1} << 20);
  return std::ranges::count(head, '\r') > 4 * std::ranges::count(head, '\n') ? '\r' : '\n';
}

void refuse_nul(std::string_view name, const Record& record, char newline,
                std::string_view remedy) {
  const std::size_t at = record.text.find('\0');
  if (at == none) return;
  const std::size_t line = record.line + std::ranges::count(record.text.substr(0, at), newline);
  throw Error(std::string(name) + " line " + std::to_string(line) +
              " has a NUL byte, so it is not UTF-8 text. " + std::string(remedy));
}

std::size_t Records::end_of_line(std::size_t from) const {
  const std::size_t end =
      std::min(rest_.size(), rest_.substr(0, longest_line + 1).find(newline_, from));
  if (end > longest_line) {
    refuse_nul(name_, {rest_.substr(0, end), line_}, newline_);
    throw Error(std::string(name_) + " line " + std::to_string(line_) +
                " is longer than the limit of " + std::to_string(longest_line >> 20) + " MiB");
  }
  return end;
}

// A quote opens a field only at its start: elsewhere it is an inch mark.
std::size_t Records::end_of_quoted_record(std::size_t end) const {
  for (std::size_t at = 0; (at = rest_.substr(0, end).find('"', at)) != none; ++at) {
    std::size_t before = at;
    while (before > 0 && rest_[before - 1] != delimiter_ && is_space(rest_[before - 1])) --before;
    const bool after_space = delimiter_ == spaces && before < at;
    if (before > 0 && rest_[before - 1] != delimiter_ && !after_space) continue;
    // Two quotes inside stand for one.
    while ((at = rest_.find('"', at + 1)) != none && rest_.substr(at + 1).starts_with('"')) ++at;
    if (at == none) {
      throw Error(std::string(name_) + " line " + std::to_string(line_) +
                  " has a quote that is never closed");
    }
    if (at > end) end = end_of_line(at);
  }
  return end;
}

bool Records::blank(std::string_view text) const {
  // \x1a is the end-of-file mark of DOS.
  return std::ranges::all_of(text,
                             [&](char c) { return is_space(c) || c == delimiter_ || c == '\x1a'; });
}

bool Records::next(Record& record, bool keep_comments) {
  while (!rest_.empty()) {
    std::size_t end = end_of_line(0);
    const bool comment = rest_.starts_with("# ") || trimmed(rest_.substr(0, end)) == "#";
    record.line = line_;
    if (const std::size_t longer = comment ? end : end_of_quoted_record(end); longer > end) {
      line_ += std::ranges::count(rest_.substr(end, longer - end), newline_);
      end = longer;
    }
    ++line_;
    record.text = rest_.substr(0, end);
    rest_.remove_prefix(std::min(rest_.size(), end + 1));
    if (comment ? keep_comments : !blank(record.text)) return true;
    if (!comment && emptied_line_ == no_line && delimiter_ != spaces &&
        record.text.find(delimiter_) != none)
      emptied_line_ = record.line;
  }
  return false;
}

Splitter::Splitter(char delimiter)
    : delimiter_(delimiter), parser_(new csv_parser, [](csv_parser* parser) {
        csv_free(parser);
        delete parser;
      }) {
  csv_init(parser_.get(), CSV_EMPTY_IS_NULL);
  csv_set_delim(parser_.get(), static_cast<unsigned char>(delimiter));
  csv_set_term_func(parser_.get(), [](unsigned char /*c*/) { return 0; });
  csv_set_blk_size(parser_.get(), std::size_t{1} << 20);
}

const std::vector<std::string_view>& Splitter::split(std::string_view record) {
  fields_.clear();
  if (record.ends_with('\r')) record.remove_suffix(1);
  if (record.find('"') != none) {
    split_quoted(record);
  } else if (delimiter_ == spaces) {
    for (const auto* at = record.begin();
         (at = std::find_if_not(at, record.end(), is_space)) != record.end() &&
         fields_.size() <= most_columns;) {
      const auto* end = std::find_if(at, record.end(), is_space);
      fields_.emplace_back(at, end);
      at = end;
    }
  } else {
    // With no quote, a field is what lies between delimiters, and libcsv's copy is not needed.
    for (std::size_t end = 0; end != none && fields_.size() <= most_columns;) {
      end = record.find(delimiter_);
      fields_.push_back(trimmed(record.substr(0, end)));
      if (end != none) record.remove_prefix(end + 1);
    }
  }
  return fields_;
}

void Splitter::split_quoted(std::string_view record) {
  std::string spaced;
  if (delimiter_ == spaces) {
    spaced = record;
    std::ranges::replace(spaced, '\t', ' ');
    record = spaced;
  }
  // No field grows, so the views stay valid.
  unquoted_.clear();
  unquoted_.reserve(record.size());
  const auto take = [](void* text, std::size_t size, void* self) {
    Splitter& splitter = *static_cast<Splitter*>(self);
    if ((text == nullptr && splitter.delimiter_ == spaces) ||
        splitter.fields_.size() > most_columns) {
      return;
    }
    const std::size_t start = splitter.unquoted_.size();
    if (text != nullptr) splitter.unquoted_.append(static_cast<const char*>(text), size);
    splitter.fields_.push_back(trimmed(std::string_view(splitter.unquoted_).substr(start)));
  };
  if (csv_parse(parser_.get(), record.data(), record.size(), take, nullptr, this) !=
      record.size()) {
    throw std::bad_alloc();
  }
  csv_fini(parser_.get(), take, nullptr, this);
}

}  // namespace coexec::table
