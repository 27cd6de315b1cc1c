// Feeds arbitrary bytes to the table reader. It must give a sound table or throw Error.
//
// FUZZ_BINARY picks the binary formats, by extension; otherwise the bytes are text. The first byte
// chooses the options.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <vector>

#include "apps/table/read.hpp"
#include "apps/table/write.hpp"

namespace coexec::table {
namespace {

ReadOptions options_from(unsigned choice, std::string_view& bytes) {
  ReadOptions options{.precision = static_cast<Precision>(choice % 3),
                      .drop_missing = (choice & 4) != 0};
  if (choice >> 5 == 1) options.header = (choice & 8) != 0;
  if (choice >> 5 == 2) options.delimiter = ",;\t "[choice >> 3 & 3];
  if (choice >> 5 == 3) options.decimal = (choice & 8) != 0 ? ',' : '.';
  if (choice >> 5 == 4) {
    const std::size_t end = std::min(bytes.size(), bytes.find('\n'));
    ((choice & 8) != 0 ? options.columns : options.ignore) = bytes.substr(0, end);
    bytes.remove_prefix(end);
  }
  return options;
}

void check(const Table& table) {
  if (table.rows == 0 || table.rows > table.file_rows || table.columns.empty()) std::abort();
  const bool finite = table.visit([](auto rows) {
    return std::ranges::all_of(rows.values(), [](auto x) { return std::isfinite(x); });
  });
  if (table.text && !finite) std::abort();
  if (table.locate(table.rows - 1, 0).empty()) std::abort();
  OutputFile nowhere("/dev/null");
  write_annotated(nowhere, table, std::vector<Label>(table.file_rows));
}

void fuzz(std::string_view bytes) {
  static const Runtime runtime({.device = "none", .threads = 1});
  constexpr std::array extensions{".npy",  ".fvecs", ".ivecs", ".bvecs",
                                  ".fbin", ".u8bin", ".i8bin"};
  if (bytes.size() < 2) return;
  const auto choice = static_cast<unsigned char>(bytes[0]);
  const auto format = static_cast<unsigned char>(bytes[1]);
  bytes.remove_prefix(2);
  const ReadOptions options = options_from(choice, bytes);
  const std::string extension = FUZZ_BINARY ? extensions.at(format % extensions.size()) : ".csv";
  try {
    check(read(runtime, Source{"input", extension, bytes}, options));
  } catch (const Error&) {
    return;
  }
}

}  // namespace
}  // namespace coexec::table

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  coexec::table::fuzz({data, size});
  return 0;
}
