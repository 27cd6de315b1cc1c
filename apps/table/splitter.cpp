#include "apps/table/splitter.hpp"

#include <csv.h>

#include <algorithm>

#include "apps/table/literals.hpp"
#include "apps/table/read_options.hpp"

namespace coexec::table {

Splitter::Splitter(const Syntax& syntax)
    : delimiter_(syntax.delimiter),
      quoting_(syntax.quoting),
      enclosed_(syntax.enclosed),
      comments_follow_(syntax.comment == '%'),
      parser_(new csv_parser, [](csv_parser* parser) {
        csv_free(parser);
        delete parser;
      }) {
  csv_init(parser_.get(), CSV_EMPTY_IS_NULL);
  csv_set_delim(parser_.get(), static_cast<unsigned char>(delimiter_));
  csv_set_term_func(parser_.get(), [](unsigned char /*c*/) { return 0; });
  csv_set_blk_size(parser_.get(), std::size_t{1} << 20);
}

std::string_view Splitter::unwrapped(std::string_view record) const {
  if (comments_follow_) return before_comment(record, '%');
  return enclosed_ ? inside_brackets(record).value_or(record) : record;
}

const std::vector<std::string_view>& Splitter::split(const Record& whole) {
  fields_.clear();
  std::string_view record = unwrapped(whole.text);
  if (record.ends_with('\r')) record.remove_suffix(1);
  if (quoting_ == Quoting::literals) {
    split_as_literals(record);
  } else if (quoting_ != Quoting::none && !whole.stray_quote && record.find('"') != npos) {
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
    for (std::size_t end = 0; end != npos && fields_.size() <= most_columns;) {
      end = record.find(delimiter_);
      fields_.push_back(trimmed(record.substr(0, end)));
      if (end != npos) record.remove_prefix(end + 1);
    }
  }
  return fields_;
}

void Splitter::split_as_literals(std::string_view record) {
  split_literals(record, delimiter_, fields_);
  unquoted_.clear();
  unquoted_.reserve(record.size());
  for (std::string_view& field : fields_) {
    const std::size_t start = unquoted_.size();
    append_unquoted(field, unquoted_);
    field = trimmed(std::string_view(unquoted_).substr(start));
  }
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
