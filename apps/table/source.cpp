#include "apps/table/source.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "apps/common/paging.hpp"
#include "apps/table/inputs.hpp"
#include "apps/table/stream.hpp"

namespace coexec::table {
namespace {

double machine_memory() {
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
}

/// Text may start with these letters too, but not with the zero or the Thrift tag that follows
/// them.
bool starts_as_columnar(std::string_view bytes) {
  using namespace std::string_view_literals;
  const bool binary =
      std::ranges::any_of(bytes.substr(0, 16), [](char c) { return c == 0 || c == 0x15; });
  return bytes.starts_with("\xff\xff\xff\xff") || bytes.starts_with("ARROW1\0"sv) ||
         (bytes.starts_with("PAR1") && (binary || bytes.size() == 4)) || bytes == "ARROW1";
}

}  // namespace

std::string extension_of(const std::string& path) {
  std::string extension = std::filesystem::path(path).extension();
  std::ranges::transform(extension, extension.begin(),
                         [](unsigned char c) { return std::tolower(c); });
  return extension;
}

void require_memory(const std::string& name, double bytes) {
  if (bytes <= machine_memory()) return;
  const auto mebibytes = [](double size) { return std::to_string(std::llround(size / 0x1p20)); };
  throw Error(name + " needs at least " + mebibytes(bytes) +
              " MiB of memory, and this machine has " + mebibytes(machine_memory()));
}

bool is_mappable(const std::string& path) {
  // The third byte too: a binary header that counts 35,615 rows starts with gzip's first two.
  std::string head(3, '\0');
  std::error_code unknown;
  return path != "-" && std::filesystem::is_regular_file(path, unknown) &&
         std::ifstream(path).read(head.data(), 3) && head != "\x1f\x8b\x08";
}

void Source::tend() const {
  if (runtime) coexec::tend(*runtime);
}

void Source::forget() const {
  if (mapped) madvise(const_cast<char*>(bytes.data()), bytes.size(), MADV_DONTNEED);
}

bool Source::columnar() const { return starts_as_columnar(bytes); }

Source open_source(const std::string& path, const Runtime* runtime, bool all_wanted) {
  Source source{path == "-" ? "standard input" : path, extension_of(path)};
  if (runtime != nullptr) source.runtime = *runtime;
  if (source.extension == ".gz") source.extension = extension_of(path.substr(0, path.size() - 3));
  const int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  struct stat status {};
  if (descriptor < 0 || fstat(descriptor, &status) != 0) cannot_read(source.name, errno);

  if (!is_mappable(path)) {
    Bytes bytes = read_stream(runtime != nullptr ? *runtime : Runtime({.device = "none"}),
                              descriptor, source.name);
    source.bytes = bytes.view;
    source.owner = std::move(bytes.owner);
    return source;
  }
  const auto size = static_cast<std::size_t>(status.st_size);
  source.tend();
  std::string head(16, '\0');
  head.resize(std::max<ssize_t>(0, pread(descriptor, head.data(), head.size(), 0)));
  const bool eager = all_wanted && runtime != nullptr && size <= runtime->host_room() / 2 &&
                     !starts_as_columnar(head);
  void* start =
      mmap(nullptr, size, PROT_READ, MAP_PRIVATE | (eager ? MAP_POPULATE : 0), descriptor, 0);
  const int failure = errno;
  const std::size_t number = watch_input(path, descriptor, status);
  if (start == MAP_FAILED) cannot_read(source.name, failure);
  source.bytes = {static_cast<const char*>(start), size};
  source.mapped = true;
  source.owner = {start, [size, number, is_table = runtime != nullptr](void* mapped) {
                    munmap(mapped, size);
                    if (!is_table) release_input(number);
                  }};
  if (runtime != nullptr) runtime->paged(source.owner, std::as_bytes(std::span(source.bytes)));
  return source;
}

}  // namespace coexec::table
