// Random rows around random centres. Only integer and exactly rounded arithmetic is used, so a seed
// gives the same file on every machine.
#pragma once

#include "apps/table/table.hpp"

namespace coexec::cli {

struct Generated {
  std::size_t rows = 0;
  std::size_t dims = 0;
  std::size_t blobs = 16;
  std::uint64_t seed = 0;

  friend bool operator==(const Generated&, const Generated&) = default;
};

table::Table generate(const Generated& shape, table::Precision precision);

}  // namespace coexec::cli
