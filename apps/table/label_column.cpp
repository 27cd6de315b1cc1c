#include "apps/table/label_column.hpp"

#include <unordered_map>

#include "apps/common/paging.hpp"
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

void number_cells(const Runtime& runtime, const Table& table, std::size_t column, Vocabulary& all,
                  std::span<Label> numbers) {
  std::size_t row = 0;
  std::size_t file_row = 0;
  for_cells(runtime, table, column, [&](std::optional<std::string_view> cell) {
    if (row < table.rows && table.file_row(row) == file_row)
      numbers[row++] = all.number(std::string(cell.value_or("")));
    ++file_row;
  });
}

}  // namespace

LabelColumn read_labels(const Runtime& runtime, const Table& table, const ColumnOf& column_of) {
  Vocabulary vocabulary;
  const SharedArray<Label> numbers = runtime.allocate<Label>(table.rows);
  std::span<Label> rest = numbers;
  for (const Table& file : table.own_files()) {
    (file.text ? number_fields : number_cells)(runtime, file, column_of(file), vocabulary, rest);
    rest = rest.subspan(file.rows);
  }
  return {std::move(vocabulary.words), numbers};
}

}  // namespace coexec::table
