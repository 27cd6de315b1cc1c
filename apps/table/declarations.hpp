// Text whose first lines say what follows: ARFF, and word2vec's counts. Formats that only look like
// tables are refused here.
#pragma once

#include "apps/table/sample.hpp"

namespace coexec::table {

struct Declarations {
  std::vector<std::string> names;
  std::vector<bool> is_text;  ///< Even where its cells are numbers.
  std::optional<std::size_t> rows;
  std::string_view body;
  std::size_t first_line = 1;
  Syntax syntax;
};

std::optional<Declarations> arff_declarations(const std::string& name, std::string_view text,
                                              char newline);

/// A first line with the counts of rows and values. A row may have a word before its values.
std::optional<Declarations> declared_counts(const Sample& sample, std::string_view text);

/// Throws if the text is JSON, a Matrix Market file, or an array whose rows are wrapped.
void refuse_other_formats(const std::string& name, std::string_view text, char newline);
void refuse_libsvm(const std::string& name, std::string_view text, char newline);

}  // namespace coexec::table
