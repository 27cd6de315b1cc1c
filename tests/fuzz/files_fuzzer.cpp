// Feeds the readers of binary layouts, safetensors, Parquet, Arrow, gzip, shards, and values to
// sort. The input is a choice of reader, the options, and then the files, each after a byte that
// chooses its extension.
#include <array>

#include "apps/table/column_values.hpp"
#include "apps/table/label_column.hpp"
#include "apps/table/read.hpp"
#include "apps/table/shards.hpp"
#include "tests/fuzz/tables.hpp"

namespace coexec::fuzz {
namespace {

std::string take_extension(std::string_view& bytes) {
  constexpr std::array extensions{".csv",   ".npy",  ".fvecs",    ".ivecs",
                                  ".bvecs", ".fbin", ".ibin",     ".u8bin",
                                  ".i8bin", ".bin",  ".fvecs.gz", ".safetensors"};
  return extensions.at(take_choice(bytes) % extensions.size());
}

/// ASan sees a read past the end of these bytes, as it cannot in a mapped file.
void in_memory(std::string_view bytes, const table::ReadOptions& options) {
  const std::string extension = take_extension(bytes);
  // As aligned as a file is, so that values can be used where they lie.
  const std::vector<char> copy(bytes.begin(), bytes.end());
  const table::Source source{"input", extension, {copy.data(), copy.size()}};
  const table::Table table = table::read(one_thread(), source, options);
  require_sound(table, options);
  if (!options.label.empty()) table::read_labels(one_thread(), table, {table, options.label});
}

void as_shards(std::string_view bytes, const table::ReadOptions& options) {
  constexpr std::size_t most_files = 4;
  std::vector<std::string> paths;
  do {
    const std::string name = std::to_string(paths.size()) + take_extension(bytes);
    paths.push_back(write_file(name, take_part(bytes)));
  } while (!bytes.empty() && paths.size() < most_files);
  require_sound(table::read_shards(one_thread(), paths, options), options);
}

void to_sort(std::string_view bytes, const table::ReadOptions& options) {
  const std::string name = "input" + take_extension(bytes);
  const table::Series series =
      table::read_series(one_thread(), std::array{write_file(name, bytes)}, options);
  std::visit(
      [&](auto values) {
        require(std::vector(values.begin(), values.end()).size() ==
                series.table.rows * series.table.columns.size());
      },
      series.values);
}

}  // namespace

void run(std::string_view bytes) {
  constexpr std::array readers{in_memory, as_shards, to_sort};
  const auto reader = readers.at(take_choice(bytes) % readers.size());
  const table::ReadOptions options = take_read_options(bytes);
  accepts([&] { reader(bytes, options); });
}

}  // namespace coexec::fuzz
