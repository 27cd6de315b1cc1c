// Writes Parquet. The first rank makes the file, and the others send it their rows as IPC streams.
#include <arrow/compute/cast.h>
#include <arrow/compute/exec.h>
#include <arrow/extension_type.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/table.h>
#include <parquet/arrow/writer.h>

#include <set>

#include "apps/arrow/arrays.hpp"
#include "apps/arrow/batch.hpp"
#include "apps/arrow/files.hpp"
#include "apps/arrow/schemas.hpp"
#include "apps/arrow/status.hpp"

namespace coexec::arrow_module {
namespace {

using RecordsPointer = std::shared_ptr<arrow::RecordBatch>;

/// An exception may not pass through the library, so it waits here.
class Sink final : public arrow::io::OutputStream {
 public:
  explicit Sink(std::function<void(std::string_view)> write) : write_(std::move(write)) {}

  arrow::Status Write(const void* data, std::int64_t size) override {
    if (closed_) return arrow::Status::Cancelled("the output is closed");
    try {
      write_({static_cast<const char*>(data), static_cast<std::size_t>(size)});
    } catch (const std::exception& error) {
      failure = std::current_exception();
      return arrow::Status::IOError(error.what());
    }
    position_ += size;
    return arrow::Status::OK();
  }
  arrow::Result<std::int64_t> Tell() const override { return position_; }
  arrow::Status Close() override {
    closed_ = true;
    return arrow::Status::OK();
  }
  bool closed() const override { return closed_; }

  std::exception_ptr failure;

 private:
  std::function<void(std::string_view)> write_;
  std::int64_t position_ = 0;
  bool closed_ = false;
};

std::shared_ptr<arrow::Array> cast(const std::shared_ptr<arrow::Array>& array,
                                   const std::shared_ptr<arrow::DataType>& type) {
  if (array->type()->Equals(type)) return array;
  arrow::compute::ExecContext context(arrow::system_memory_pool());
  return value_of(
      arrow::compute::Cast(*array, type, arrow::compute::CastOptions::Safe(), &context));
}

template <class Array>
std::int64_t length_at(const arrow::Array& array, std::int64_t row) {
  return array.IsValid(row) ? static_cast<const Array&>(array).value_length(row) : 0;
}

/// About, and from the row alone.
std::int64_t bytes_of_row(const arrow::Array& array, std::int64_t row) {
  constexpr std::int64_t unknown = 16;
  const auto of_cell = [](const arrow::DataType& type) {
    return type.byte_width() > 0 ? type.byte_width() : unknown;
  };
  const arrow::DataType& type = *array.type();
  switch (type.id()) {
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      return 4 + length_at<arrow::BinaryArray>(array, row);
    case arrow::Type::LARGE_STRING:
    case arrow::Type::LARGE_BINARY:
      return 8 + length_at<arrow::LargeBinaryArray>(array, row);
    case arrow::Type::LIST:
      return 4 + length_at<arrow::ListArray>(array, row) * of_cell(*type.field(0)->type());
    case arrow::Type::LARGE_LIST:
      return 8 + length_at<arrow::LargeListArray>(array, row) * of_cell(*type.field(0)->type());
    case arrow::Type::FIXED_SIZE_LIST:
      return length_at<arrow::FixedSizeListArray>(array, row) * of_cell(*type.field(0)->type());
    case arrow::Type::EXTENSION:
      return bytes_of_row(*static_cast<const arrow::ExtensionArray&>(array).storage(), row);
    default:
      return of_cell(type);
  }
}

class Writer : public table::ParquetWriter {
 public:
  Writer(const std::string& name, std::function<void(std::string_view)> write)
      : complaint_("cannot write " + name + ": "),
        sink_(std::make_shared<Sink>(std::move(write))) {}

  void expect(const std::string& schema) final {
    guarded([&] { expected_ = schema_from_bytes(schema); });
  }

  void append(std::span<const table::OutputColumn> columns, Range rows,
              const table::ColumnarBatch* batch, std::size_t first) final {
    const auto count = static_cast<std::int64_t>(rows.size());
    guarded([&] {
      arrow::FieldVector fields;
      arrow::ArrayVector arrays;
      const auto add = [&](const std::string& name, const std::shared_ptr<arrow::Array>& array) {
        arrays.push_back(array);
        fields.push_back(arrow::field(name, array->type()));
      };
      if (batch != nullptr) {
        const auto& own = static_cast<const Batch&>(*batch);
        pools_.insert(own.pool());
        const RecordsPointer records = own.records().Slice(static_cast<std::int64_t>(first), count);
        for (int i = 0; i < records->num_columns(); ++i)
          add(records->column_name(i), cast(records->column(i), expected_->fields().at(i)->type()));
      }
      for (const table::OutputColumn& column : columns) {
        add(column.name, array_of(column, rows));
        if (!arrays.back()->ValidateFull().ok())
          throw Failure("column " + column.name + " is not UTF-8 text. Write a .csv file.");
      }
      take(conformed(*arrow::RecordBatch::Make(arrow::schema(fields), count, arrays)));
    });
  }

 protected:
  virtual void take(RecordsPointer records) = 0;

  template <class Work>
  void guarded(Work work) {
    try {
      explaining(complaint_, work);
    } catch (const Error&) {
      if (sink_->failure) std::rethrow_exception(sink_->failure);
      throw;
    }
  }

  /// The first rows decide the columns' types.
  RecordsPointer conformed(const arrow::RecordBatch& records) {
    if (!schema_) schema_ = records.schema();
    if (records.schema()->field_names() != schema_->field_names())
      throw Failure("the inputs do not have the same columns in the same order");
    arrow::ArrayVector arrays;
    for (int i = 0; i < records.num_columns(); ++i)
      arrays.push_back(cast(records.column(i), schema_->field(i)->type()));
    return arrow::RecordBatch::Make(schema_, records.num_rows(), std::move(arrays));
  }

  std::set<std::shared_ptr<arrow::MemoryPool>> pools_;
  std::string complaint_;
  std::shared_ptr<Sink> sink_;
  std::shared_ptr<arrow::Schema> expected_;
  std::shared_ptr<arrow::Schema> schema_;
};

class Follower final : public Writer {
 public:
  using Writer::Writer;

  void absorb(std::string_view /*bytes*/) override {
    throw Error("only the first rank joins rows");
  }
  void close() override {
    guarded([&] { require(stream_ ? stream_->Close() : arrow::Status::OK()); });
  }

 private:
  void take(RecordsPointer records) override {
    if (records->num_rows() == 0) return;
    if (!stream_) stream_ = value_of(arrow::ipc::MakeStreamWriter(sink_, schema_));
    require(stream_->WriteRecordBatch(*records));
  }

  std::shared_ptr<arrow::ipc::RecordBatchWriter> stream_;
};

struct Arrivals final : arrow::ipc::Listener {
  arrow::Status OnRecordBatchDecoded(RecordsPointer records) override {
    batches.push_back(std::move(records));
    return arrow::Status::OK();
  }

  arrow::RecordBatchVector batches;
};

class Leader final : public Writer {
 public:
  using Writer::Writer;
  Leader(const Leader&) = delete;
  Leader& operator=(const Leader&) = delete;
  /// The library's own would write a footer to a file that is being given up.
  ~Leader() override { std::ignore = sink_->Close(); }

  void absorb(std::string_view bytes) override {
    if (bytes.empty()) return decoder_.reset();
    guarded([&] {
      if (!decoder_) decoder_.emplace(arrivals_);
      require(decoder_->Consume(arrow::Buffer::FromString(std::string(bytes))));
      for (const auto& records : std::exchange(arrivals_->batches, {})) take(conformed(*records));
    });
  }

  void close() override {
    guarded([&] {
      write_row_group();
      require(file_->Close());
    });
  }

 private:
  static constexpr std::int64_t row_group_bytes = std::int64_t{4} << 20;

  void take(RecordsPointer records) override {
    const arrow::ArrayVector columns = records->columns();
    std::int64_t first = 0;
    for (std::int64_t row = 0; row < records->num_rows(); ++row) {
      for (const auto& column : columns) pending_bytes_ += bytes_of_row(*column, row);
      if (pending_bytes_ < row_group_bytes) continue;
      pending_.push_back(records->Slice(first, row + 1 - first));
      first = row + 1;
      write_row_group();
    }
    if (first < records->num_rows()) pending_.push_back(records->Slice(first));
  }

  void write_row_group() {
    arrow::MemoryPool* pool = arrow::system_memory_pool();
    if (!file_) {
      parquet::WriterProperties::Builder properties;
      properties.memory_pool(pool)->compression(arrow::Compression::SNAPPY);
      // Hashing every value of a vector takes long, and finds no repeats.
      properties.dictionary_pagesize_limit(std::int64_t{64} << 10);
      file_ = value_of(parquet::arrow::FileWriter::Open(
          *schema_, pool, sink_, properties.build(),
          parquet::ArrowWriterProperties::Builder().store_schema()->build()));
    }
    if (pending_.empty()) return;
    const std::shared_ptr group =
        value_of(value_of(arrow::Table::FromRecordBatches(std::exchange(pending_, {})))
                     ->CombineChunks(pool));
    pending_bytes_ = 0;
    require(file_->WriteTable(*group, group->num_rows()));
  }

  std::unique_ptr<parquet::arrow::FileWriter> file_;
  arrow::RecordBatchVector pending_;
  std::int64_t pending_bytes_ = 0;
  std::shared_ptr<Arrivals> arrivals_ = std::make_shared<Arrivals>();
  std::optional<arrow::ipc::StreamDecoder> decoder_;
};

}  // namespace

std::unique_ptr<table::ParquetWriter> create_parquet(const std::string& name, bool leads,
                                                     std::function<void(std::string_view)> write) {
  if (leads) return std::make_unique<Leader>(name, std::move(write));
  return std::make_unique<Follower>(name, std::move(write));
}

}  // namespace coexec::arrow_module
