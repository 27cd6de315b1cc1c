#include "apps/table/annotate.hpp"

#include <iomanip>
#include <set>
#include <sstream>
#include <utility>

#include "apps/table/binary.hpp"
#include "apps/table/cell.hpp"
#include "apps/table/cells.hpp"
#include "apps/table/columnar_source.hpp"
#include "apps/table/table_writer.hpp"
#include "apps/table/text_fields.hpp"
#include "apps/table/text_output.hpp"

namespace coexec::table {
namespace {

/// What a column of text holds, judging by all its cells.
struct Contents {
  void include(const Contents& other) { type = std::max(type, other.type); }
  /// Unless it is `used` as data, a number that would not be written back as it is stays text.
  void include(std::string_view field, bool used) {
    if (type == CellType::text || is_plain_integer(field)) return;
    const Cell cell = classify(field);
    if (cell.kind == Cell::missing) return;
    const bool digits = field.find_first_not_of("+-0123456789") == std::string_view::npos;
    const bool real =
        used ? cell.numeric() : cell.plain && cell.kind <= Cell::point_or_group && !digits;
    type = real ? CellType::float64 : CellType::text;
  }

  CellType type = CellType::int64;
};

/// A binary file's are those that were used.
std::vector<std::string> names_of(const Table& file) {
  std::vector<std::string> names = column_names(file);
  if (file.text || file.columnar) {
    for (std::size_t j = 0; j < names.size(); ++j) names[j] = plain_name({names[j], j + 1});
    return names;
  }
  names.clear();
  std::ranges::transform(file.columns, std::back_inserter(names), plain_name);
  return names;
}

/// The rows from `first` on, numbered from 0.
std::vector<OutputColumn> from_row(std::vector<OutputColumn> columns, std::size_t first) {
  for (OutputColumn& column : columns) {
    const std::size_t skip = first * column.stride;
    if (column.text) {
      column.text = [text = std::move(column.text), skip](std::size_t at) {
        return text(skip + at);
      };
    } else {
      column.numbers = column.visit([&](const auto* all) -> const void* { return all + skip; });
    }
  }
  return columns;
}

/// One file's rows.
class FileAnnotator {
 public:
  FileAnnotator(OutputFile& out, const Table& file, std::vector<OutputColumn> added, bool header)
      : out_(out),
        file_(file),
        added_(std::move(added)),
        delimiter_(delimiter_for(out.path())),
        header_(header) {
    // Whoever has semicolons has a spreadsheet that expects them.
    if (delimiter_ == ',' && file.text && file.text->dialect.syntax.delimiter == ';')
      delimiter_ = ';';
  }

  void write(const std::vector<std::string>& names, std::span<const CellType> types) {
    if (delimiter_ == 0) {
      file_.text       ? text_to_parquet(names, types)
      : file_.columnar ? columnar_to_parquet()
                       : binary_to_parquet();
      return;
    }
    file_.text ? text_to_text(names) : file_.columnar ? columnar_to_text() : binary_to_text(names);
    out_.write(text_);
  }

 private:
  Fields fields() const { return {out_, delimiter_}; }

  void write_header(const std::vector<std::string>& names) {
    if (!header_) return;
    for (const std::string& name : names) text_ += fields().name({name}) + delimiter_;
    for (const OutputColumn& column : added_) fields().append_names(text_, column);
    end_line(out_, text_);
  }

  void end_row(std::size_t row) {
    for (const OutputColumn& column : added_) fields().append_cells(text_, column, row);
    end_line(out_, text_);
  }

  void text_to_text(const std::vector<std::string>& names) {
    write_header(names);
    std::size_t row = 0;
    for_records(file_, [&](auto cells) {
      for (const std::string_view cell : cells) (text_ += fields().cell(cell)) += delimiter_;
      end_row(row++);
    });
  }

  void text_to_parquet(const std::vector<std::string>& names, std::span<const CellType> types) {
    std::vector<std::string> cells;
    std::vector<OutputColumn> own;
    for (std::size_t j = 0; j < names.size(); ++j) {
      const auto text = [&, j](std::size_t row) {
        return typed(cells[row * names.size() + j], types[j]);
      };
      own.push_back({.name = names[j], .type = types[j], .text = text});
    }
    std::size_t done = 0;
    std::size_t bytes = 0;
    const auto flush = [&] {
      const std::size_t rows = cells.size() / names.size();
      append_with_added(own, std::exchange(done, done + rows), rows);
      cells.clear();
      bytes = 0;
    };
    for_records(file_, [&](auto fields) {
      for (const std::string_view field : fields.first(names.size()))
        bytes += sizeof(std::string) + cells.emplace_back(field).size();
      if (bytes >= step_bytes) flush();
    });
    flush();
  }

  CellText typed(const std::string& field, CellType type) const {
    if (type == CellType::text) return field.empty() ? std::nullopt : CellText(field);
    const Cell cell = classify(field, file_.text->decimal);
    if (cell.kind == Cell::missing) return std::nullopt;
    if (type == CellType::int64) return field;
    std::string digits;
    append_number(digits, cell.value);
    return digits;
  }

  void append_with_added(std::vector<OutputColumn> columns, std::size_t first, std::size_t rows) {
    std::ranges::move(from_row(added_, first), std::back_inserter(columns));
    make_names_unique(columns);
    parquet_of(out_).append(columns, {0, rows});
    if (out_.tend) out_.tend();
  }

  void scan(const std::function<void(const ColumnarBatch&, std::size_t, Range)>& use) const {
    const Picks all = all_columns(file_.columnar->fields().size());
    const std::size_t start = file_.first_file_row;
    file_.columnar->scan({start, start + file_.file_rows}, all,
                         ColumnarSource::text_bytes + file_.file_columns,
                         [&](const ColumnarBatch& batch, std::size_t first, Range rows) {
                           use(batch, first, {rows.begin - start, rows.end - start});
                           return true;
                         });
  }

  void columnar_to_parquet() {
    scan([&](const ColumnarBatch& batch, std::size_t first, Range rows) {
      parquet_of(out_).append(added_, rows, &batch, first);
    });
  }

  /// A list is one field, in brackets.
  void columnar_to_text() {
    const std::vector<std::string> names = names_of(file_);
    write_header(names);
    scan([&](const ColumnarBatch& batch, std::size_t first, Range rows) {
      for (std::size_t i = 0; i < rows.size(); ++i) {
        for (std::size_t j = 0; j < names.size(); ++j)
          (text_ += fields().cell(batch.text(j, first + i).value_or(""))) += delimiter_;
        end_row(rows.begin + i);
      }
    });
  }

  /// Calls `use(some rows, the file's row of the first)` for each run of them that has no gap.
  template <class Use>
  void for_runs(Use use) const {
    file_.visit_stored([&]<class T>(StoredRows<T> all) {
      std::vector<T> scratch;
      for (std::size_t first = 0, end = 0; first < all.count; first = end) {
        const std::size_t most = std::min(all.count, first + step_of(all.dims * sizeof(T)));
        while (end < most && file_.file_row(end) - file_.file_row(first) == end - first) ++end;
        use(all.slice({first, end}).in(scratch), file_.file_row(first));
      }
    });
  }

  void binary_to_text(const std::vector<std::string>& names) {
    write_header(names);
    for_runs([&](auto rows, std::size_t first) {
      for (std::size_t row = 0; row < rows.count; ++row) {
        for (const auto value : rows[row]) {
          append_number(text_, value);
          text_ += delimiter_;
        }
        end_row(first + row);
      }
    });
  }

  void binary_to_parquet() {
    const std::string name = file_.columns[0].name;
    const auto append = [&](auto rows, std::size_t first) {
      append_with_added(
          {OutputColumn::of_lists(name.empty() ? "values" : name.substr(0, name.rfind('[')),
                                  rows.data, rows.dims)},
          first, rows.count);
    };
    file_.visit_stored([&]<class T>(StoredRows<T> all) {
      append(Rows<T>{nullptr, 0, all.dims}, 0);
    });
    for_runs(append);
  }

  OutputFile& out_;
  const Table& file_;
  std::vector<OutputColumn> added_;
  char delimiter_;
  bool header_;
  std::string text_;
};

/// Rank 0's.
std::vector<std::string> agreed_names(const Table& table, const Collective& ranks) {
  std::ostringstream out;
  if (ranks.rank() == 0) {
    for (const std::string& name : names_of(table.own_files()[0])) out << std::quoted(name);
  }
  std::istringstream in(ranks.allgather(out.str())[0]);
  std::vector<std::string> names;
  for (std::string name; in >> std::quoted(name);) names.push_back(name);
  return names;
}

std::vector<CellType> types_of_text(const Table& table, std::size_t columns,
                                    const Collective& ranks) {
  std::vector<Contents> contents(columns);
  for (const Table& file : table.own_files()) {
    if (!file.text) continue;
    std::vector<bool> used(columns);
    for (const Column& column : file.columns)
      used[file.text->unpacking.field_of(column.number - 1)] = true;
    for_records(file, [&](auto fields) {
      for (std::size_t j = 0; j < columns; ++j) contents[j].include(fields[j], used[j]);
    });
  }
  ranks.combine(contents);
  std::vector<CellType> types;
  for (const Contents& column : contents) types.push_back(column.type);
  return types;
}

/// For the columnar files, if the output is Parquet.
std::string joint_schema(const Table& table, const std::string& path, const Collective& ranks) {
  if (delimiter_for(path) != 0) return {};
  std::ostringstream own;
  for (std::set<std::string> seen; const Table& file : table.own_files()) {
    if (!file.columnar) continue;
    if (const auto [schema, fresh] = seen.insert(file.columnar->file()->schema()); fresh)
      own << std::quoted(*schema);
  }
  std::vector<std::string> schemas;
  for (const std::string& bytes : ranks.allgather(own.str())) {
    std::istringstream in(bytes);
    for (std::string schema; in >> std::quoted(schema);) schemas.push_back(schema);
  }
  return schemas.empty() ? "" : arrow_library(path).unify(path, schemas);
}

}  // namespace

void check_annotation(const Table& table, const std::string& path, const Collective& ranks) {
  const std::vector<std::string> names = agreed_names(table, ranks);
  for (const Table& file : table.own_files()) {
    const std::vector<std::string> own = names_of(file);
    // A later shard that is not columnar may have no names at all.
    const bool by_position =
        !file.columnar && own.size() == names.size() && !std::ranges::is_permutation(own, names);
    if (own == names || by_position) continue;
    throw Error("cannot write " + path + ": " + file.name +
                " does not have the first file's columns in the same order");
  }
  joint_schema(table, path, ranks);
}

Annotator::Annotator(const Table& table, const std::string& path, const Collective& ranks)
    : table_(table), names_(agreed_names(table, ranks)), schema_(joint_schema(table, path, ranks)) {
  if (delimiter_for(path) == 0) types_ = types_of_text(table, names_.size(), ranks);
}

void Annotator::write(OutputFile& file, std::vector<OutputColumn> added,
                      const std::optional<Ids>& ids) const {
  if (ids && std::ranges::any_of(table_.own_files(),
                                 [](const Table& own) { return own.binary != nullptr; }))
    added.insert(added.begin(), ids->column());
  make_names_unique(added, names_);
  if (!schema_.empty()) parquet_of(file).expect(schema_);
  bool header = file.has_header();
  for (std::size_t first = 0; const Table& own : table_.own_files()) {
    FileAnnotator(file, own, from_row(added, first), std::exchange(header, false))
        .write(names_, types_);
    first += own.file_rows;
  }
  TableWriter(file).finish();
}

}  // namespace coexec::table
