#include "apps/table/columnar_source.hpp"

#include <utility>

namespace coexec::table {

ColumnarSource::ColumnarSource(Runtime runtime, Source source)
    : runtime_(std::move(runtime)), source_(std::move(source)) {
  file_ = file();
  fields_ = file_->fields;
  parts_ = file_->parts.size();
  rows_ = file_->parts.empty() ? 0 : file_->parts.back().end;
}

std::shared_ptr<const ColumnarFile> ColumnarSource::file() const {
  if (file_) return file_;
  const auto allocate = [runtime = runtime_](std::size_t bytes) -> std::shared_ptr<void> {
    return allocate_values<char>(runtime, bytes, 1);
  };
  const char* kind = is_parquet() ? " is a Parquet file" : " is an Arrow file";
  std::shared_ptr<const ColumnarFile> opened =
      arrow_library(source_.name + kind).open(source_.name, source_.bytes, allocate);
  source_.forget();
  return opened;
}

std::vector<std::string> ColumnarSource::names() const {
  std::vector<std::string> all;
  for (const Field& field : fields()) all.push_back(field.name);
  return all;
}

void ColumnarSource::scan(Range rows, const Picks& columns, std::size_t row_bytes,
                          const Use& use) const {
  // Handing pages back interrupts every core, so it is not done after each batch.
  constexpr std::size_t batches_to_forget = 16;
  const std::size_t batch_rows = std::max<std::size_t>(1, batch_bytes / row_bytes);
  std::size_t batches = 0;
  const std::shared_ptr<const ColumnarFile> file = this->file();
  bool wanted = !rows.empty();
  auto part = std::ranges::upper_bound(file->parts, rows.begin, {}, &Range::end);
  for (; wanted && part != file->parts.end() && part->begin < rows.end; ++part) {
    if (part->empty()) continue;
    std::size_t next = part->begin;
    file->scan(part - file->parts.begin(), columns, batch_rows, [&](const ColumnarBatch& batch) {
      batches++ % batches_to_forget == 0 ? source_.forget() : source_.tend();
      const std::size_t first = std::exchange(next, next + batch.rows());
      const Range own{std::max(first, rows.begin), std::min(next, rows.end)};
      if (own.begin < own.end) wanted = use(batch, own.begin - first, own);
      // A part that is wanted to its end is read to its end, to show that it has no more.
      return wanted && (next < rows.end || rows.end >= part->end);
    });
  }
  source_.forget();
}

std::string ColumnarSource::locate(std::size_t row, std::size_t field) const {
  return source_.name + " row " + std::to_string(row) + " (counting from 0), column " +
         Column{fields()[field].name, field + 1}.label();
}

}  // namespace coexec::table
