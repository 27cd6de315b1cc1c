// Reads a row's short decimals with no branch on their lengths. Those come at random, and a parser
// that goes digit by digit spends much of its time on guessing them wrongly.
#pragma once

#include <span>
#include <string_view>

namespace coexec {

struct DecimalFormat {
  char delimiter = ',';
  bool points = true;           ///< If not, only whole numbers are read.
  const char* limit = nullptr;  ///< Bytes up to here may be loaded, though they are past the row.
};

struct DecimalRun {
  std::size_t count = 0;
  std::size_t length = 0;  ///< Of the text, to the end of the last number.
};

/// Reads numbers such as 12 and -0.5, of up to 15 characters, until it meets another field or has
/// filled `values`. Spaces may come before each. `marks` gets 1 where there is a point, or else 0.
///
/// It stops within 16 bytes of the limit, and reads nothing on a CPU without vectors. The rounding
/// mode must be to nearest.
DecimalRun read_decimals(std::string_view row, const DecimalFormat& format,
                         std::span<double> values, std::byte* marks);

}  // namespace coexec
