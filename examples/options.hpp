// The examples' command line: any of split=N, device=N and threads=N.
#pragma once

#include <cstdio>

#include <coexec/runtime.hpp>

/// A named device is used even for a short job, and even if it is PoCL.
inline coexec::Options options_from(int argc, char** argv) {
  coexec::Options options{.device = "0", .wait_for_devices = true};
  for (const std::string word : std::span(argv, argc).subspan(1)) {
    const std::string value = word.substr(word.find('=') + 1);
    if (word.starts_with("split=") && value != "auto")
      options.split = coexec::Split::fixed(std::stod(value));
    if (word.starts_with("device=")) options.device = value;
    if (word.starts_with("threads=")) options.threads = std::stoi(value);
  }
  options.log = [](coexec::Severity /*severity*/, std::string_view text) {
    std::fprintf(stderr, "warning: %s\n", std::string(text).c_str());
  };
  return options;
}
