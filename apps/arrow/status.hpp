// Arrow's failures, as exceptions.
#pragma once

#include <arrow/result.h>

#include <coexec/types.hpp>

namespace coexec::arrow_module {

/// It lacks the file's name, which explaining() adds.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require(const arrow::Status& status) {
  if (!status.ok()) throw Failure(status.message());
}

template <class T>
T value_of(arrow::Result<T> result) {
  require(result.status());
  return std::move(result).ValueUnsafe();
}

/// Runs `work`, and turns what the library throws into one line that starts with `prefix`.
template <class Work>
decltype(auto) explaining(const std::string& prefix, Work work) {
  try {
    return work();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& failure) {
    constexpr std::size_t longest = 240;
    std::string why = failure.what();
    why.resize(std::min({why.size(), why.find('\n'), longest}));
    throw Error(prefix + why);
  }
}

}  // namespace coexec::arrow_module
