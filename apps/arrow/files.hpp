// The formats that the module reads and writes.
#pragma once

#include "apps/table/columnar_file.hpp"

namespace coexec::arrow_module {

std::unique_ptr<table::ColumnarFile> open_file(const std::string& name, std::string_view bytes,
                                               table::ArrowLibrary::Allocate allocate);

std::unique_ptr<table::ParquetWriter> create_parquet(const std::string& name, bool leads,
                                                     std::function<void(std::string_view)> write);

}  // namespace coexec::arrow_module
