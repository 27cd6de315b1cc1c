#include "apps/table/ids.hpp"

#include <iomanip>
#include <sstream>

#include "apps/common/paging.hpp"

namespace coexec::table {

Ids::Ids(const Runtime& runtime, const Table& table, const ColumnOf& column_of,
         const Collective& ranks)
    : runtime_(runtime),
      name_(column_of.name().empty() ? "id" : column_of.name()),
      ends_(runtime.allocate<std::size_t>(table.file_rows)) {
  std::vector<CellType> types;
  for (const Table& file : table.own_files()) {
    const std::size_t place = column_of(file);
    const std::optional<CellType> declared = declared_type(file, place);
    bool integers = !declared;
    for_cells(runtime, file, place, [&](std::optional<std::string_view> id) {
      integers = integers && (!id || is_plain_integer(*id));
      append(id);
    });
    types.push_back(declared.value_or(integers ? CellType::int64 : CellType::text));
  }
  types = ranks.join<CellType>(types);
  if (std::ranges::count(types, types[0]) == std::ssize(types)) type_ = types[0];
  paged_ = beyond_room(runtime, text_.size() + ends_.size() * sizeof(std::size_t));
}

void Ids::append(std::optional<std::string_view> id) {
  const std::size_t start = rows_ == 0 ? 0 : ends_[rows_ - 1] / 2;
  const std::string_view text = id.value_or("");
  if (start + text.size() > text_.size()) {
    const auto larger =
        runtime_.allocate<char>(std::max<std::size_t>(4096, 2 * (start + text.size())));
    copy_paged<char>(runtime_, {text_.data(), start}, larger.data());
    text_ = larger;
  }
  std::ranges::copy(text, text_.data() + start);
  ends_[rows_++] = 2 * (start + text.size()) + (id ? 0 : 1);
}

CellText Ids::operator[](std::size_t file_row) const {
  if (ends_[file_row] % 2 != 0) return std::nullopt;
  const std::size_t start = file_row == 0 ? 0 : ends_[file_row - 1] / 2;
  return std::string(text_.data() + start, text_.data() + ends_[file_row] / 2);
}

OutputColumn Ids::column() const {
  return {.name = name_, .type = type_, .text = [this](std::size_t row) { return (*this)[row]; }};
}

OutputColumn Ids::of(std::string name, const OutputColumn& rows) const {
  const auto* numbers = static_cast<const std::int64_t*>(rows.numbers);
  const auto text = [this, numbers](std::size_t index) {
    if (paged_ && index % 4 == 0) tend(runtime_);
    return numbers[index] < 0 ? std::nullopt : (*this)[numbers[index]];
  };
  return {std::move(name), type_, rows.list, rows.width, rows.stride, nullptr, text};
}

OutputColumn Ids::fetch(std::span<const std::int64_t> rows, const Collective& ranks) const {
  const auto place = ranks.place(rows_);
  std::ostringstream own;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (!place.holds(rows[i])) continue;
    if (const CellText id = (*this)[rows[i] - place.own.begin]) own << i << std::quoted(*id);
    if (paged_) tend(runtime_);
  }
  std::vector<CellText> ids(rows.size());
  for (const std::string& bytes : ranks.allgather(own.str())) {
    std::istringstream in(bytes);
    for (std::size_t i = 0; in >> i;) in >> std::quoted(ids[i].emplace());
  }
  return {.name = name_, .type = type_, .text = [ids](std::size_t i) { return ids[i]; }};
}

}  // namespace coexec::table
