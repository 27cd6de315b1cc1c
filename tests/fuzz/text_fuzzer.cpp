// Feeds the reader of text tables, and of lists of columns. The input is the options, then the
// text.
#include "apps/table/label_column.hpp"
#include "apps/table/read.hpp"
#include "tests/apps/kmeans/thread_ranks.hpp"
#include "tests/fuzz/tables.hpp"

namespace coexec::fuzz {
namespace {

std::string values_of(const table::Table& table) {
  return table.visit([](auto rows) { return std::string(bytes_of(rows.values())); });
}

/// Each rank starts in the middle of the text, and together they must read the same.
void require_same_across_ranks(const table::Source& source, const table::ReadOptions& options,
                               const table::Table& whole) {
  std::array<std::string, 3> parts;
  test::ThreadRank::run(parts.size(), [&](const Collective& ranks) {
    table::ReadOptions own = options;
    own.ranks = &ranks;
    parts.at(ranks.rank()) =
        values_of(table::read(Runtime({.device = "none", .threads = 1}), source, own));
  });
  require(parts[0] + parts[1] + parts[2] == values_of(whole));
}

}  // namespace

void run(std::string_view bytes) {
  const bool across_ranks = take_choice(bytes) == 1;
  const table::ReadOptions options = take_read_options(bytes);
  const table::Source source{"input", ".csv", bytes};
  accepts([&] {
    const table::Table table = table::read(one_thread(), source, options);
    require_sound(table, options);
    if (!options.label.empty()) table::read_labels(one_thread(), table, {table, options.label});
    if (across_ranks) require_same_across_ranks(source, options, table);
  });
}

}  // namespace coexec::fuzz
