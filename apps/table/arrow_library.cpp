#include <dlfcn.h>

#include "apps/table/columnar_file.hpp"

namespace coexec::table {
namespace {

constexpr const char* module_name = "libcoexec_arrow.so";

}  // namespace

const ArrowLibrary& arrow_library(const std::string& why) {
  void* module = dlopen(module_name, RTLD_LAZY);
  if (module == nullptr) {
    throw Error(why + ", and this coexec lacks Apache Arrow (" +
                dlerror() +  // NOLINT(concurrency-mt-unsafe): glibc keeps one for each thread.
                "). Install pyarrow " COEXEC_ARROW_VERSION
                " and build again: scripts/run does both, and so does `pip install .`.");
  }
  return *reinterpret_cast<decltype(&coexec_arrow_library)>(
      dlsym(module, "coexec_arrow_library"))();
}

bool arrow_is_loaded() { return dlopen(module_name, RTLD_LAZY | RTLD_NOLOAD) != nullptr; }

}  // namespace coexec::table
