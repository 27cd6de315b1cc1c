#include "apps/table/text_output.hpp"

#include <csv.h>

#include <cmath>
#include <map>

#include "apps/table/cell.hpp"
#include "apps/table/source.hpp"
#include "apps/table/syntax.hpp"

namespace coexec::table {
namespace {

constexpr std::size_t flush_bytes = std::size_t{256} << 10;

std::string in_quotes_if_needed(std::string_view text, char delimiter) {
  if (text.find_first_of(std::string{delimiter, '"', '\n', '\r', ',', ';', '\t'}) ==
          std::string_view::npos &&
      !text.starts_with('#') && (delimiter != spaces || !text.empty())) {
    return std::string(text);
  }
  std::string field(2 * text.size() + 2, '\0');
  field.resize(csv_write(field.data(), field.size(), text.data(), text.size()));
  return field;
}

bool looks_like_a_formula(std::string_view text) {
  return !text.empty() && std::string_view("=+-@\t\r").find(text[0]) != std::string_view::npos;
}

}  // namespace

char delimiter_for(const std::string& path) {
  static const std::map<std::string, char> delimiters{{".csv", ','}, {".tsv", '\t'}, {".txt", ' '},
                                                      {".dat", ' '}, {".data", ','}, {"", ' '}};
  const auto found = delimiters.find(extension_of(path));
  return found == delimiters.end() ? '\0' : found->second;
}

void end_line(OutputFile& file, std::string& text) {
  text.back() = '\n';
  if (text.size() < flush_bytes) return;
  file.write(text);
  text.clear();
}

std::string text_field(std::string_view text, char delimiter) {
  return in_quotes_if_needed((looks_like_a_formula(text) ? "'" : "") + std::string(text),
                             delimiter);
}

std::string Fields::text(std::string_view text) const {
  if (!file_.guards_formulas) return in_quotes_if_needed(text, delimiter_);
  file_.guarded_cells += looks_like_a_formula(text) ? 1 : 0;
  return text_field(text, delimiter_);
}

std::string Fields::cell(std::string_view text) const {
  if (!classify(text).numeric()) return this->text(text);
  return text.find(delimiter_) == std::string_view::npos ? std::string(text)
                                                         : in_quotes_if_needed(text, delimiter_);
}

std::string Fields::name(const Column& column) const {
  // In quotes, a line of these reads back as a header.
  if (!column.name.empty() && column.name.find_first_not_of("0123456789") == std::string::npos)
    return '"' + column.name + '"';
  return text(plain_name(column));
}

void Fields::append_names(std::string& line, const OutputColumn& column) const {
  for (std::size_t j = 0; j < column.width; ++j) {
    const std::string index = column.list ? '[' + std::to_string(j) + ']' : "";
    line += name({column.name + index}) + delimiter_;
  }
}

void Fields::append_cells(std::string& line, const OutputColumn& column, std::size_t row) const {
  for (std::size_t at = row * column.stride; at < row * column.stride + column.width; ++at) {
    if (column.text) {
      line += cell(column.text(at).value_or(""));
    } else {
      column.visit([&](const auto* numbers) {
        if (!column.nan_is_null || !std::isnan(numbers[at]))
          return append_number(line, numbers[at]);
        line += text("");
      });
    }
    line += delimiter_;
  }
}

}  // namespace coexec::table
