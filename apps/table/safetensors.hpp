// safetensors: the length of a JSON header, the header, and the tensors' bytes.
#pragma once

#include "apps/table/binary.hpp"

namespace coexec::table {

bool is_safetensors(const Source& source);

struct TensorChoice {
  Tensor tensor;
  /// Those that could be its ids or labels: one value for each of its rows.
  std::vector<Tensor> others;
  ReadOptions options;  ///< Without whatever named a tensor.
};

/// Throws if the file is damaged, or if the options do not tell which tensor is meant. Throws
/// NoRows if that one is empty.
TensorChoice choose_tensor(const Source& source, const ReadOptions& options);

Table read_safetensors(const Runtime& runtime, const Source& source, const ReadOptions& options);

}  // namespace coexec::table
