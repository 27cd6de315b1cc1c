// Judges whether a first line of numbers, such as hours or wavelengths, names the columns.
#pragma once

#include "apps/table/sample.hpp"

namespace coexec::table {

struct Unlikeness {
  /// Against its being a row. A row stands out from m others in a given way once in m + 1 times,
  /// so they are m + 1 to the power of the ways in which this line does.
  double odds = 1;
  bool in_order = false;  ///< Its numbers rise or fall throughout, as those of an axis do.
  bool counts = false;    ///< They are 0, 1, 2 and so on.
};

/// Whether most of its numbers are far outside the ranges of the rows below it.
bool is_remote(const Sample& sample, const SampledRecord& line);

/// Of the sample's record `at`, beside the rows below it.
Unlikeness unlikeness(const Sample& sample, std::size_t at);

}  // namespace coexec::table
