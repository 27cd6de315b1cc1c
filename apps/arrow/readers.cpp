// Reads Parquet, and Arrow's IPC files and streams, a batch at a time on the caller's thread.
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>

#include "apps/arrow/batch.hpp"
#include "apps/arrow/files.hpp"
#include "apps/arrow/pool.hpp"
#include "apps/arrow/schemas.hpp"
#include "apps/arrow/status.hpp"

namespace coexec::arrow_module {
namespace {

using Records = std::shared_ptr<arrow::RecordBatch>;
/// Gives null after the last.
using NextRecords = std::function<Records()>;

struct Opening {
  std::string complaint;
  std::string_view bytes;
  table::ArrowLibrary::Allocate allocate;
};

class File : public table::ColumnarFile {
 public:
  explicit File(Opening opening)
      : complaint_(std::move(opening.complaint)),
        bytes_(opening.bytes),
        pool_(std::make_shared<Pool>(std::move(opening.allocate), bytes_.size())) {}

  void scan(std::size_t part, std::span<const std::size_t> columns, std::size_t batch_rows,
            const UseBatch& use) const final {
    const auto most = static_cast<std::int64_t>(batch_rows);
    const NextRecords next = explaining(complaint_, [&] {
      return start(part, {columns.begin(), columns.end()}, most);
    });
    auto left = static_cast<std::int64_t>(parts[part].size());
    while (const Records records = explaining(complaint_, next)) {
      left -= records->num_rows();
      if (left < 0) break;
      for (std::int64_t at = 0; at < records->num_rows(); at += most) {
        if (!use(Batch(pool_, records->num_rows() <= most ? records : records->Slice(at, most))))
          return;
      }
    }
    if (left != 0) throw Error(complaint_ + "it does not have the rows that it claims");
  }

  std::string schema() const final {
    return explaining(complaint_, [&] { return schema_to_bytes(*schema_); });
  }

 protected:
  /// What it gives has been validated.
  virtual NextRecords start(std::size_t part, const std::vector<int>& columns,
                            std::int64_t batch_rows) const = 0;

  std::shared_ptr<arrow::io::BufferReader> input() const {
    return std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(bytes_));
  }
  std::int64_t size() const { return static_cast<std::int64_t>(bytes_.size()); }
  arrow::MemoryPool* pool() const { return pool_.get(); }

  void take_schema(const std::shared_ptr<arrow::Schema>& schema) {
    for (const auto& field : schema->fields()) fields.push_back(describe(*field));
    if (schema->metadata()) pandas = schema->metadata()->Get("pandas").ValueOr("");
    schema_ = schema;
  }
  void add_part(std::int64_t rows) {
    constexpr std::int64_t most_rows = std::int64_t{1} << 48;
    const std::size_t first = parts.empty() ? 0 : parts.back().end;
    if (rows < 0 || rows > most_rows - static_cast<std::int64_t>(first))
      throw Failure("it claims " + std::to_string(rows) + " rows");
    parts.push_back({first, first + static_cast<std::size_t>(rows)});
  }

 private:
  std::string complaint_;
  std::string_view bytes_;
  std::shared_ptr<Pool> pool_;
  std::shared_ptr<arrow::Schema> schema_;
};

class Parquet final : public File {
 public:
  explicit Parquet(Opening opening) : File(std::move(opening)), properties_(pool()) {
    properties_.set_page_checksum_verification(true);
    const std::unique_ptr reader = open(1);
    metadata_ = reader->parquet_reader()->metadata();
    std::shared_ptr<arrow::Schema> schema;
    require(reader->GetSchema(&schema));
    take_schema(schema);
    for (const auto& field : reader->manifest().schema_fields)
      add_leaves(field, leaves_.emplace_back());
    for (int group = 0; group < metadata_->num_row_groups(); ++group) {
      const std::unique_ptr own = metadata_->RowGroup(group);
      check_chunks(*own);
      add_part(own->num_rows());
    }
    if (!std::cmp_equal(parts.empty() ? 0 : parts.back().end, metadata_->num_rows()))
      throw Failure("it claims " + std::to_string(metadata_->num_rows()) +
                    " rows, which its row groups do not have");
  }

 private:
  static void add_leaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
    if (field.is_leaf()) leaves.push_back(field.column_index);
    for (const auto& child : field.children) add_leaves(child, leaves);
  }

  void check_chunks(const parquet::RowGroupMetaData& group) const {
    if (group.num_columns() != metadata_->num_columns()) throw Failure("a row group lacks columns");
    for (int column = 0; column < group.num_columns(); ++column) {
      const std::unique_ptr chunk = group.ColumnChunk(column);
      if (chunk->total_compressed_size() > size() || chunk->data_page_offset() > size() ||
          chunk->num_values() < group.num_rows())
        throw Failure("a row group claims more than the file holds");
    }
  }

  std::unique_ptr<parquet::arrow::FileReader> open(std::int64_t batch_rows) const {
    parquet::ArrowReaderProperties properties(false);
    properties.set_pre_buffer(false);
    properties.set_batch_size(batch_rows);
    parquet::arrow::FileReaderBuilder builder;
    require(builder.Open(input(), properties_, metadata_));
    return value_of(builder.memory_pool(pool())->properties(properties)->Build());
  }

  /// Making one takes as long as reading a small row group, so the threads share it.
  std::shared_ptr<parquet::arrow::FileReader> reader_for(std::int64_t batch_rows) const {
    const std::lock_guard lock(mutex_);
    if (!last_reader_ || last_reader_->properties().batch_size() != batch_rows)
      last_reader_ = open(batch_rows);
    return last_reader_;
  }

  NextRecords start(std::size_t part, const std::vector<int>& columns,
                    std::int64_t batch_rows) const override {
    std::vector<int> leaves;
    for (const int column : columns)
      leaves.insert(leaves.end(), leaves_[column].begin(), leaves_[column].end());
    const std::shared_ptr file = reader_for(batch_rows);
    const std::shared_ptr<arrow::RecordBatchReader> batches =
        value_of(file->GetRecordBatchReader({static_cast<int>(part)}, leaves));
    return [file, batches, wanted = columns.size()] {
      Records records = value_of(batches->Next());
      if (!records) return records;
      if (!std::cmp_equal(records->num_columns(), wanted)) throw Failure("a column has no values");
      require(records->ValidateFull());
      return records;
    };
  }

  parquet::ReaderProperties properties_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  std::vector<std::vector<int>> leaves_;  ///< Of each field.
  mutable std::mutex mutex_;
  mutable std::shared_ptr<parquet::arrow::FileReader> last_reader_;
};

class Ipc : public File {
 protected:
  using File::File;

  arrow::ipc::IpcReadOptions options_for(std::vector<int> columns) const {
    arrow::ipc::IpcReadOptions options;
    options.memory_pool = pool();
    options.use_threads = false;
    options.included_fields = std::move(columns);
    return options;
  }

  /// A batch tells its length only when it is read, so this is the one to read for that.
  std::vector<int> cheapest_column() const {
    if (fields.empty()) return {};
    return {static_cast<int>(std::ranges::min_element(fields, {}, &table::Field::kind) -
                             fields.begin())};
  }

  static Records checked(Records records, bool fully) {
    if (records) require(fully ? records->ValidateFull() : records->Validate());
    return records;
  }
};

class IpcFile final : public Ipc {
 public:
  explicit IpcFile(Opening opening) : Ipc(std::move(opening)) {
    take_schema(open({})->schema());
    const std::shared_ptr reader = open(cheapest_column());
    for (int batch = 0; batch < reader->num_record_batches(); ++batch)
      add_part(checked(value_of(reader->ReadRecordBatch(batch)), false)->num_rows());
  }

 private:
  using Reader = std::shared_ptr<arrow::ipc::RecordBatchFileReader>;

  Reader open(std::vector<int> columns) const {
    return value_of(
        arrow::ipc::RecordBatchFileReader::Open(input(), options_for(std::move(columns))));
  }

  // Opening goes through the footer, which lists every batch, so readers are used again.
  NextRecords start(std::size_t part, const std::vector<int>& columns,
                    std::int64_t /*batch_rows*/) const override {
    std::unique_lock lock(mutex_);
    auto idle = idle_.extract(columns);
    lock.unlock();
    const Reader reader = idle ? idle.mapped() : open(columns);
    Records records = checked(value_of(reader->ReadRecordBatch(static_cast<int>(part))), true);
    lock.lock();
    idle_.emplace(columns, reader);
    return [left = std::make_shared<Records>(std::move(records))] { return std::move(*left); };
  }

  mutable std::mutex mutex_;
  mutable std::multimap<std::vector<int>, Reader> idle_;
};

/// It has no index, and so is one part.
class IpcStream final : public Ipc {
 public:
  explicit IpcStream(Opening opening) : Ipc(std::move(opening)) {
    take_schema(open(input(), {})->schema());
    const std::shared_ptr bytes = input();
    const std::shared_ptr reader = open(bytes, cheapest_column());
    std::int64_t after_batches = value_of(bytes->Tell());
    while (const Records records = checked(value_of(reader->Next()), false)) {
      add_part(records->num_rows());
      after_batches = value_of(bytes->Tell());
    }
    // The library would take a stream that is cut between two batches for a whole one.
    if (value_of(bytes->Tell()) - after_batches < 4) throw Failure("it has no end mark");
    if (value_of(bytes->Tell()) != size()) throw Failure("more follows its end mark");
    if (!parts.empty()) parts = {{0, parts.back().end}};
  }

 private:
  std::shared_ptr<arrow::RecordBatchReader> open(
      const std::shared_ptr<arrow::io::InputStream>& bytes, std::vector<int> columns) const {
    return value_of(
        arrow::ipc::RecordBatchStreamReader::Open(bytes, options_for(std::move(columns))));
  }

  NextRecords start(std::size_t /*part*/, const std::vector<int>& columns,
                    std::int64_t /*batch_rows*/) const override {
    return [reader = open(input(), columns)] { return checked(value_of(reader->Next()), true); };
  }
};

template <class Format>
std::unique_ptr<table::ColumnarFile> open_as(const Opening& opening) {
  return explaining(opening.complaint, [&] { return std::make_unique<Format>(opening); });
}

}  // namespace

std::unique_ptr<table::ColumnarFile> open_file(const std::string& name, std::string_view bytes,
                                               table::ArrowLibrary::Allocate allocate) {
  const bool parquet = bytes.starts_with("PAR1");
  const bool indexed = bytes.starts_with("ARROW1");
  const Opening opening{
      name + (parquet ? " is a Parquet" : " is an Arrow") + " file that is damaged or cut short: ",
      bytes, std::move(allocate)};
  if (!parquet && !indexed) return open_as<IpcStream>(opening);
  if (bytes.size() < 12 || !bytes.ends_with(bytes.substr(0, parquet ? 4 : 6)))
    throw Error(opening.complaint + "its footer is missing");
  return parquet ? open_as<Parquet>(opening) : open_as<IpcFile>(opening);
}

}  // namespace coexec::arrow_module
