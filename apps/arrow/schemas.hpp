// The one schema under which several files' rows are written. Ranks exchange schemas as bytes.
#pragma once

#include <arrow/type.h>

#include <span>

namespace coexec::arrow_module {

/// With its types as they are written, and no metadata.
std::string schema_to_bytes(const arrow::Schema& schema);
std::shared_ptr<arrow::Schema> schema_from_bytes(const std::string& bytes);

/// They have the same names in the same order.
std::string unify_schemas(std::span<const std::string> schemas);

}  // namespace coexec::arrow_module
