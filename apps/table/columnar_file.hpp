// All that coexec sees of Apache Arrow, which is in a module of its own (apps/arrow), loaded only
// when a file needs it.
#pragma once

#include <memory>
#include <vector>

#include "apps/table/element.hpp"
#include "apps/table/output_column.hpp"

namespace coexec::table {

/// A column of a Parquet or Arrow file.
struct Field {
  enum Kind {
    number,
    list,    ///< Of numbers.
    absent,  ///< Its type says that it has no values.
    nested,  ///< There are lists of floats somewhere in it.
    other,
  };

  std::string name;
  std::string type;  ///< In Arrow's words.
  Kind kind = other;
  Element element;
  CellType cell_type = CellType::text;
};

struct Validity {
  bool operator[](std::size_t index) const {
    return bits == nullptr || (bits[(offset + index) / 8] >> (offset + index) % 8 & 1) != 0;
  }

  const std::uint8_t* bits = nullptr;  ///< Null if there is no null.
  std::size_t offset = 0;
};

/// Those of one field in one batch.
struct Numbers {
  const char* values = nullptr;
  Validity valid_values;
  Validity valid_lists;
  std::vector<Range> lists;  ///< Of each row, among the values. Empty unless the field is a list.
  std::shared_ptr<const void> owner;
};

/// Some rows of the fields that were asked for, which it numbers from 0.
class ColumnarBatch {
 public:
  virtual ~ColumnarBatch() = default;

  virtual std::size_t rows() const = 0;
  virtual Numbers numbers(std::size_t column) const = 0;
  virtual CellText text(std::size_t column, std::size_t row) const = 0;
};

/// Whatever finds the file damaged throws Error.
class ColumnarFile {
 public:
  /// Returns whether to go on.
  using UseBatch = std::function<bool(const ColumnarBatch&)>;

  virtual ~ColumnarFile() = default;

  /// Goes through one part, from any thread. It never gives more rows than the part claims, and
  /// throws if there are fewer. `columns` are in rising order.
  virtual void scan(std::size_t part, std::span<const std::size_t> columns, std::size_t batch_rows,
                    const UseBatch& use) const = 0;

  /// The fields' names and types, for ArrowLibrary::unify().
  virtual std::string schema() const = 0;

  std::vector<Field> fields;
  std::string pandas;  ///< The JSON that pandas keeps in the files that it writes.
  /// The rows of each row group or record batch.
  std::vector<Range> parts;
};

/// Its bytes do not depend on how the rows are cut into calls, or among ranks.
class ParquetWriter {
 public:
  virtual ~ParquetWriter() = default;

  /// Batches that are appended will be converted to this one, from ArrowLibrary::unify().
  virtual void expect(const std::string& schema) = 0;
  /// Some rows of `columns`. If there is a batch, each comes after its row there, from `first` on.
  virtual void append(std::span<const OutputColumn> columns, Range rows,
                      const ColumnarBatch* batch = nullptr, std::size_t first = 0) = 0;
  /// The next bytes from another rank's writer. None mark its end.
  virtual void absorb(std::string_view bytes) = 0;
  virtual void close() = 0;
};

class ArrowLibrary {
 public:
  /// For large buffers, so that they count against --host-memory.
  using Allocate = std::function<std::shared_ptr<void>(std::size_t bytes)>;

  virtual ~ArrowLibrary() = default;

  /// `bytes` must outlive the file.
  virtual std::unique_ptr<ColumnarFile> open(const std::string& name, std::string_view bytes,
                                             Allocate allocate) const = 0;
  /// A schema whose types hold those of them all. Throws, as a failure to write `name`, if none
  /// can.
  virtual std::string unify(const std::string& name,
                            std::span<const std::string> schemas) const = 0;
  /// Unless it `leads`, what it writes is for another's absorb().
  virtual std::unique_ptr<ParquetWriter> create(
      const std::string& name, bool leads, std::function<void(std::string_view)> write) const = 0;
};

/// Throws if this build lacks it, with a message that starts with `why`.
const ArrowLibrary& arrow_library(const std::string& why);
bool arrow_is_loaded();

}  // namespace coexec::table

extern "C" [[gnu::visibility("default")]] const coexec::table::ArrowLibrary* coexec_arrow_library();
