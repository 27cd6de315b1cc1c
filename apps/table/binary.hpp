// Binary tables: .npy, the *vecs family, and files with a header of two counts.
#pragma once

#include "apps/table/columns.hpp"
#include "apps/table/element.hpp"
#include "apps/table/table.hpp"

namespace coexec::table {

/// Where the numbers are. It has been checked against the file's size.
struct BinaryLayout {
  Element element;
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::size_t offset = 0;  ///< These three in bytes.
  std::size_t row_step = 0;
  std::size_t column_step = 0;
};

struct Tensor {
  std::string name;
  BinaryLayout layout;
};

/// For reading a column as text. Those after the layout's own are other tensors of the file.
struct BinaryFile {
  Source source;
  BinaryLayout layout;
  std::vector<Tensor> others;
};

/// Whose first column is the one that is meant.
inline BinaryLayout layout_of_column(const BinaryFile& file, std::size_t column) {
  if (column >= file.layout.columns) return file.others.at(column - file.layout.columns).layout;
  BinaryLayout layout = file.layout;
  layout.offset += column * layout.column_step;
  return layout;
}

/// A rank's equal part of `count` things.
inline Range part_of(std::size_t count, const Collective& ranks) {
  return {count * ranks.rank() / ranks.size(), count * (ranks.rank() + 1) / ranks.size()};
}

/// None if the file is not in a binary format. Throws if it is, and is damaged.
std::optional<BinaryLayout> binary_layout(const Source& source, const Collective& ranks = alone());

/// Uses the file where it is mapped, if nothing has to change.
Table read_binary(const Runtime& runtime, const Source& source, BinaryLayout layout,
                  const ReadOptions& options);

/// Gives the table the `picks` of every row, in the precision that they and the options ask for.
/// If the source is `own` it may be written.
void load_values(const Runtime& runtime, const Source& source, const BinaryLayout& layout,
                 const Picks& picks, const ReadOptions& options, Table& table, bool own = false);

/// Throws unless a table can have this shape.
void check_shape(const std::string& name, std::size_t rows, std::size_t columns);

}  // namespace coexec::table
