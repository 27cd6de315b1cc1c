// Of the ways to cut a text, finds the one under which its lines have one shape.
#pragma once

#include "apps/table/read_options.hpp"
#include "apps/table/sample.hpp"

namespace coexec::table {

struct Reading {
  Sample sample;
  char rival = 0;  ///< A delimiter that would also cut every line alike, but is less likely.
};

/// Keeps to what the options say. Throws if two are as likely, and names the option to settle it.
Reading best_reading(const std::string& name, std::string_view text, char newline,
                     const ReadOptions& options);

}  // namespace coexec::table
