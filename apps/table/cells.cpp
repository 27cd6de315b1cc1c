#include "apps/table/cells.hpp"

#include <charconv>

#include "apps/table/binary.hpp"
#include "apps/table/columnar_source.hpp"
#include "apps/table/text_fields.hpp"

namespace coexec::table {

std::vector<std::string> column_names(const Table& file) {
  if (file.text) return file.text->dialect.names;
  if (file.columnar) return file.columnar->names();
  if (!file.binary) return {};
  std::vector<std::string> names(file.binary->layout.columns);
  for (const Tensor& other : file.binary->others) names.push_back(other.name);
  return names;
}

ColumnOf::ColumnOf(const Table& table, const std::string& word, const Collective& ranks) {
  if (ranks.rank() == 0) {
    const Table& first = table.own_files()[0];
    const std::vector<std::string> names = column_names(first);
    place_ = require_column(first.name, names, word);
    name_ = names[place_];
    width_ = names.size();
  }
  name_ = ranks.allgather(name_)[0];
  place_ = ranks.each(place_)[0];
  width_ = ranks.each(width_)[0];
}

std::optional<std::size_t> ColumnOf::find(const Table& file) const {
  const std::vector<std::string> names = column_names(file);
  if (name_.empty() || std::ranges::all_of(names, &std::string::empty))
    return names.size() == width_ ? std::optional(place_) : std::nullopt;
  if (place_ < names.size() && names[place_] == name_) return place_;
  const auto found = std::ranges::find(names, name_);
  return found == names.end() ? std::nullopt : std::optional<std::size_t>(found - names.begin());
}

std::size_t ColumnOf::operator()(const Table& file) const {
  if (const std::optional<std::size_t> place = find(file)) return *place;
  throw Error(file.name + " has no column " + Column{name_, place_ + 1}.label() +
              ", which the first file has");
}

void for_cells(const Runtime& runtime, const Table& file, std::size_t column,
               const std::function<void(std::optional<std::string_view>)>& use) {
  const auto use_text = [&](std::string_view text) {
    use(text.empty() ? std::nullopt : std::optional(text));
  };
  if (file.text) return for_records(file, [&](auto fields) { use_text(fields[column]); });
  if (file.columnar) {
    file.columnar->scan({file.first_file_row, file.first_file_row + file.file_rows}, {column},
                        ColumnarSource::text_bytes / 8,
                        [&](const ColumnarBatch& batch, std::size_t first, Range rows) {
                          for (std::size_t i = 0; i < rows.size(); ++i)
                            use(batch.text(0, first + i));
                          return true;
                        });
    return;
  }
  const BinaryLayout layout = layout_of_column(*file.binary, column);
  const char* first = file.binary->source.bytes.data() + layout.offset;
  in_steps(runtime, layout.rows, step_of(layout.row_step), [&](Range some) {
    for (std::size_t row = some.begin; row < some.end; ++row)
      use_text(text_of(layout.element, first + row * layout.row_step));
  });
}

std::optional<CellType> declared_type(const Table& file, std::size_t column) {
  if (file.columnar) return file.columnar->fields()[column].cell_type;
  if (file.text) return std::nullopt;
  const Element element = layout_of_column(*file.binary, column).element;
  if (element.real()) return CellType::float64;
  return element.kind == 'u' && element.bytes == 8 ? CellType::uint64 : CellType::int64;
}

bool is_plain_integer(std::string_view text) {
  std::int64_t value = 0;
  return std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc() &&
         text == std::to_string(value);
}

}  // namespace coexec::table
