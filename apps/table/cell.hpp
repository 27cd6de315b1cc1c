// What one field of text is.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace coexec::table {

struct Cell {
  enum Kind : std::uint8_t {
    unmarked,  ///< 12, or 1e-3: no decimal mark
    point,     ///< 1.5
    comma,     ///< 1,5: the comma can only be a decimal mark
    either,    ///< 1,234: the comma may be a decimal mark or may group thousands
    grouped,   ///< 1,234,567 or 1.234,5, which has no value here
    infinite,
    missing,
    word,
    kinds,
  };

  bool numeric() const { return kind < missing; }

  Kind kind = word;
  double value = 0;  ///< A comma is read as a decimal mark.
};

Cell classify(std::string_view field);

/// The usual record, without cutting it into fields first. False unless it is exactly one finite
/// number for each of `values`, with no decimal comma.
bool read_plain_numbers(std::string_view record, char delimiter, std::span<double> values,
                        std::span<Cell::Kind> kinds);

}  // namespace coexec::table
