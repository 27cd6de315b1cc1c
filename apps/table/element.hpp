// The type of a binary file's numbers.
#pragma once

#include <span>
#include <string>

#include "kernels/common/stored_rows.hpp"

namespace coexec::table {

struct Element {
  bool operator==(const Element&) const = default;
  bool real() const { return kind == 'f' || kind == 'b'; }
  /// How a table may keep such values, if they are not swapped.
  Storage storage() const {
    return kind == 'b'            ? Storage::bfloat16
           : real() && bytes == 2 ? Storage::float16
                                  : Storage::native;
  }

  char kind = 'f';  ///< As in NumPy: f, i or u. Or b, for bfloat16.
  std::size_t bytes = 4;
  bool swapped = false;
};

/// Converts values that lie `step` bytes apart.
void convert(Element element, const char* from, std::size_t step, std::span<double> to);
/// For integers. A uint64 keeps its bits.
void convert(Element element, const char* from, std::size_t step, std::span<std::int64_t> to);

/// One that holds the values of both, as NumPy would choose.
Element promote(Element a, Element b);

/// With no exponent. It is empty for NaN.
std::string text_of(Element element, const char* value);

}  // namespace coexec::table
