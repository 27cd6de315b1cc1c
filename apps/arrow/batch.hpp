// Arrow's types and arrays, as the reader of tables wants them.
#pragma once

#include <arrow/record_batch.h>

#include "apps/table/columnar_file.hpp"

namespace coexec::arrow_module {

table::Field describe(const arrow::Field& field);

class Batch final : public table::ColumnarBatch {
 public:
  /// It must have been validated.
  Batch(std::shared_ptr<arrow::MemoryPool> pool, std::shared_ptr<arrow::RecordBatch> batch)
      : pool_(std::move(pool)), batch_(std::move(batch)) {}

  std::size_t rows() const override { return batch_->num_rows(); }
  table::Numbers numbers(std::size_t column) const override;
  table::CellText text(std::size_t column, std::size_t row) const override;

  const arrow::RecordBatch& records() const { return *batch_; }
  /// For whoever keeps its arrays to keep too.
  const std::shared_ptr<arrow::MemoryPool>& pool() const { return pool_; }

 private:
  std::shared_ptr<arrow::MemoryPool> pool_;
  std::shared_ptr<arrow::RecordBatch> batch_;
};

}  // namespace coexec::arrow_module
