// A file of numbers, read into rows. One reader serves every command: docs/files.md has its rules.
#pragma once

#include <optional>

#include <coexec/runtime.hpp>

#include <coexec/rows.hpp>
#include "apps/table/narrowing.hpp"
#include "apps/table/source.hpp"
#include "kernels/ranks.hpp"

namespace coexec::table {

enum class Precision { automatic, f32, f64 };

/// Far above real use. Beyond them a file is almost surely not what it seems.
constexpr std::size_t most_columns = std::size_t{1} << 20;
constexpr std::size_t longest_line = std::size_t{64} << 20;

struct Column {
  std::string name;        ///< Empty if the file has none.
  std::size_t number = 0;  ///< In the file, from 1.

  /// For messages: its name in quotes, or else its number.
  std::string label() const { return name.empty() ? std::to_string(number) : '"' + name + '"'; }
};

/// The columns that a model was fitted on.
struct Expected {
  std::vector<Column> columns;
  std::size_t file_columns = 0;
};

struct ReadOptions {
  std::string columns;  ///< These two are lists of names, numbers and ranges.
  std::string ignore;
  std::optional<Expected> expected;  ///< Used where the two lists are empty.
  Precision precision = Precision::automatic;
  bool drop_missing = false;
  std::string if_missing = "Use --drop-missing to skip such rows.";
  std::string label;        ///< A column that is not data.
  bool non_finite = false;  ///< Whether NaN and infinity in text are values.

  // Each is found from the text unless it is given.
  std::optional<bool> header;
  char delimiter = 0;  ///< A space means runs of spaces and tabs.
  char decimal = 0;
  /// Each reads a run of the rows. They agree on the columns and the precision.
  const Ranks* ranks = &alone();
};

/// A binary file's header counts no rows.
struct NoRows : Error {
  using Error::Error;
};

struct TextFile;

struct Table {
  template <Real T>
  Rows<T> view() const {
    return {static_cast<const T*>(values.get()), rows, columns.size()};
  }
  /// Calls `use` with the rows, as float or double.
  template <class Use>
  decltype(auto) visit(Use&& use) const {
    return precision == Precision::f32 ? use(view<float>()) : use(view<double>());
  }

  std::size_t file_row(std::size_t row) const { return kept.empty() ? row : kept[row]; }
  /// Such as `sales.csv line 14, column "price"`.
  std::string locate(std::optional<std::size_t> row, std::optional<std::size_t> column) const;

  std::string name;
  std::size_t rows = 0;
  std::vector<Column> columns;
  Precision precision = Precision::f32;
  std::shared_ptr<const void> values;

  std::size_t file_rows = 0;
  std::size_t file_columns = 0;
  std::optional<std::size_t> label_column;  ///< In the file, from 0.
  std::vector<std::size_t> kept;            ///< Each row's place in the file, if any were dropped.
  std::shared_ptr<const TextFile> text;     ///< Null for a binary file.
  std::size_t first_file_row = 0;           ///< The rows that earlier ranks have.
  std::vector<Narrowing> narrowing;         ///< Of each column, if that chose the precision.
  std::vector<Table> shards;                ///< If the rows are those of several files.
};

/// `path` may be "-". Throws Error, naming the cause. Notices go to the runtime's log.
Table read(const Runtime& runtime, const std::string& path, const ReadOptions& options);
Table read(const Runtime& runtime, const Source& source, const ReadOptions& options);

/// The rows of several files, one after another. The first decides the columns.
Table read_shards(const Runtime& runtime, std::span<const std::string> given,
                  const ReadOptions& options);

/// Uninitialised room for a table's values.
template <Real T>
std::shared_ptr<T> allocate_values(const Runtime& runtime, std::size_t rows, std::size_t dims) {
  if (rows > std::numeric_limits<std::size_t>::max() / dims) throw std::bad_alloc();
  const auto owner = std::make_shared<SharedArray<T>>(runtime.allocate<T>(rows * dims));
  return {owner, owner->data()};
}

}  // namespace coexec::table
