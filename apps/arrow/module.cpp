// The entry of libcoexec_arrow.so.
#include "apps/arrow/files.hpp"
#include "apps/arrow/schemas.hpp"
#include "apps/arrow/status.hpp"

namespace coexec::arrow_module {
namespace {

class Library final : public table::ArrowLibrary {
  std::unique_ptr<table::ColumnarFile> open(const std::string& name, std::string_view bytes,
                                            Allocate allocate) const override {
    return open_file(name, bytes, std::move(allocate));
  }
  std::string unify(const std::string& name, std::span<const std::string> schemas) const override {
    return explaining("cannot write " + name + ": ", [&] { return unify_schemas(schemas); });
  }
  std::unique_ptr<table::ParquetWriter> create(
      const std::string& name, bool leads,
      std::function<void(std::string_view)> write) const override {
    return create_parquet(name, leads, std::move(write));
  }
};

}  // namespace
}  // namespace coexec::arrow_module

const coexec::table::ArrowLibrary* coexec_arrow_library() {
  static const coexec::arrow_module::Library library;
  return &library;
}
