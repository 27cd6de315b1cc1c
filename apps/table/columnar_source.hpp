// A Parquet or Arrow file, and how to go through its rows in little memory.
#pragma once

#include "apps/table/columnar_file.hpp"
#include "apps/table/columns.hpp"
#include "apps/table/source.hpp"

namespace coexec::table {

class ColumnarSource {
 public:
  /// Hears `rows` of the file, which are those of the batch from `first` on. Returns whether to go
  /// on.
  using Use = std::function<bool(const ColumnarBatch& batch, std::size_t first, Range rows)>;

  /// It stays in the cache, and its overheads are small.
  static constexpr std::size_t batch_bytes = std::size_t{256} << 10;
  /// What to assume of text, which may be whole documents.
  static constexpr std::size_t text_bytes = 1024;

  ColumnarSource(Runtime runtime, Source source);

  const Source& source() const { return source_; }
  const std::vector<Field>& fields() const { return fields_; }
  std::vector<std::string> names() const;
  std::size_t rows() const { return rows_; }
  bool is_parquet() const { return source_.bytes.starts_with("PAR1"); }
  /// How many row groups or record batches it has.
  std::size_t parts() const { return parts_; }
  /// Such as `data.parquet row 7 (counting from 0), column "embedding"`.
  std::string locate(std::size_t row, std::size_t field) const;

  std::shared_ptr<const ColumnarFile> file() const;
  /// Frees what the library keeps of it, since there may be thousands of shards. Each later use
  /// opens it again.
  void close() { file_.reset(); }

  /// In order, from any thread. `columns` are rising. A batch has about `batch_bytes`, if a row has
  /// `row_bytes`.
  void scan(Range rows, const Picks& columns, std::size_t row_bytes, const Use& use) const;

 private:
  Runtime runtime_;
  Source source_;
  std::shared_ptr<const ColumnarFile> file_;
  std::vector<Field> fields_;
  std::size_t rows_ = 0;
  std::size_t parts_ = 0;
};

}  // namespace coexec::table
