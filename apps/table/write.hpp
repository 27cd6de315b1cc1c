// Writes tables, in the format that a path's extension names.
#pragma once

#include "apps/table/output_file.hpp"
#include "apps/table/table.hpp"

namespace coexec::table {

/// Throws unless values of T can be written to such a path. An empty path passes.
template <class T>
void check_format(const std::string& path);
void check_text_format(const std::string& path);

/// Text gets a header if the columns have names. `flat` makes a .npy file one-dimensional.
template <class T>
void write_rows(OutputFile& file, Rows<T> rows, std::span<const Column> columns = {},
                bool flat = false);

/// The input's rows as they were, each with its label in a last column. `labels` has one for each
/// row of the file.
void write_annotated(OutputFile& file, const Table& table, std::span<const Label> labels);

/// A line for each of `picks`: that word, or nothing for no_label.
void write_words(OutputFile& file, std::span<const std::string> words,
                 std::span<const Label> picks);

/// A field that a spreadsheet will show as this text, and never run as a formula.
std::string text_field(std::string_view text, char delimiter = ',');

}  // namespace coexec::table
