// A Parquet or Arrow file that is open, and how to go through its rows in little memory.
#pragma once

#include "apps/table/columnar_file.hpp"
#include "apps/table/columns.hpp"

namespace coexec::table {

struct ColumnarSource {
  /// Hears `rows` of the file, which are those of the batch from `first` on. Returns whether to go
  /// on.
  using Use = std::function<bool(const ColumnarBatch& batch, std::size_t first, Range rows)>;

  ColumnarSource(const Runtime& runtime, Source source);

  const std::vector<Field>& fields() const { return file->fields; }
  std::vector<std::string> names() const;
  std::size_t rows() const { return file->parts.empty() ? 0 : file->parts.back().end; }
  /// In order, from any thread. `columns` are rising. A batch has about `batch_bytes`, if a row has
  /// `row_bytes`.
  void scan(Range rows, const Picks& columns, std::size_t row_bytes, const Use& use) const;
  /// Such as `data.parquet row 7 (counting from 0), column "embedding"`.
  std::string locate(std::size_t row, std::size_t field) const;

  /// It stays in the cache, and its overheads are small.
  static constexpr std::size_t batch_bytes = std::size_t{256} << 10;
  /// What to assume of text, which may be whole documents.
  static constexpr std::size_t text_bytes = 1024;

  Source source;
  std::unique_ptr<ColumnarFile> file;
};

}  // namespace coexec::table
