// Makes Arrow's arrays of the columns that a job writes.
#pragma once

#include <arrow/array.h>

#include "apps/table/output_column.hpp"

namespace coexec::arrow_module {

std::shared_ptr<arrow::Array> array_of(const table::OutputColumn& column, Range rows);

}  // namespace coexec::arrow_module
