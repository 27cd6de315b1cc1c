#include "apps/table/label_column.hpp"

#include <array>
#include <charconv>
#include <unordered_map>

#include "apps/common/paging.hpp"
#include "apps/table/read.hpp"
#include "apps/table/text_fields.hpp"

namespace coexec::table {
namespace {

/// Numbers words in the order in which they come.
class Vocabulary {
 public:
  Label number(const std::string& word) {
    const auto [entry, fresh] = numbers_.try_emplace(word, static_cast<Label>(words.size()));
    if (fresh) words.push_back(word);
    return entry->second;
  }

  std::vector<std::string> words;

 private:
  std::unordered_map<std::string, Label> numbers_;
};

/// The workers each number the words of a piece, and those numbers are then made the file's.
void number_fields(const Runtime& runtime, const Table& table, std::size_t column, Vocabulary& all,
                   std::span<Label> numbers) {
  const std::span pieces = table.text->pieces;
  in_steps(runtime, pieces.size(), 2 * runtime.workers(), [&](Range some) {
    std::vector<Vocabulary> own(some.size());
    std::vector<Range> rows(some.size());
    runtime.for_each(some.size(), 1, [&](Range one) {
      rows[one.begin] =
          for_fields(runtime, table, some.begin + one.begin, [&](std::size_t row, auto fields) {
            numbers[row] = own[one.begin].number(std::string(fields[column]));
          });
    });
    for (std::size_t i = 0; i < some.size(); ++i) {
      std::vector<Label> in_file;
      for (const std::string& word : own[i].words) in_file.push_back(all.number(word));
      for (Label& number : numbers.subspan(rows[i].begin, rows[i].size()))
        number = in_file.at(number);
    }
  });
}

std::string word_of(double value) {
  std::array<char, 400> digits{};
  if (std::isnan(value)) return {};
  return {digits.data(),
          std::to_chars(digits.begin(), digits.end(), value, std::chars_format::fixed).ptr};
}

}  // namespace

LabelColumn read_labels(const Runtime& runtime, const Source& source, const Table& table,
                        std::size_t column) {
  Vocabulary vocabulary;
  const SharedArray<Label> numbers = runtime.allocate<Label>(table.rows);
  if (table.text) {
    number_fields(runtime, table, column, vocabulary, numbers);
  } else {
    const Table values =
        read(runtime, source, {.columns = std::to_string(column + 1), .precision = Precision::f64});
    in_steps(runtime, table.rows, step_of(2 * sizeof(double)), [&](Range some) {
      for (std::size_t row = some.begin; row < some.end; ++row)
        numbers[row] = vocabulary.number(word_of(values.view<double>().data[table.file_row(row)]));
    });
  }
  return {std::move(vocabulary.words), numbers};
}

}  // namespace coexec::table
