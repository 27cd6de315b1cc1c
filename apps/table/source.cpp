#include "apps/table/source.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <system_error>

#include <coexec/types.hpp>

#include "apps/table/inputs.hpp"

namespace coexec::table {
namespace {

[[noreturn]] void cannot_read(const std::string& name, int code) {
  throw Error("cannot read " + name + ": " + std::generic_category().message(code));
}

double machine_memory() {
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
}

/// zlib passes through what is not compressed. Takes over the descriptor.
void read_stream(int descriptor, const struct stat& before, Source& source) {
  constexpr unsigned step = 1U << 20;
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzdopen(descriptor, "rb"), gzclose);
  if (!file) throw std::bad_alloc();
  gzbuffer(file.get(), step);
  const auto text = std::make_shared<std::string>();
  for (int got = 1; got > 0;) {
    const std::size_t size = text->size();
    require_memory(source.name, 3.0 * static_cast<double>(size));
    text->resize(size + step);
    got = gzread(file.get(), &(*text)[size], step);
    text->resize(size + std::max(0, got));
  }
  if (struct stat after{};
      S_ISREG(before.st_mode) && fstat(descriptor, &after) == 0 && !same_contents(before, after))
    throw Error(complaint_of_change(source.name));
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status == Z_ERRNO) cannot_read(source.name, errno);
  if (status != Z_OK) throw Error(source.name + " is a gzip file that is damaged or cut short");
  source.bytes = *text;
  source.owner = text;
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

namespace {

Source open_any(const std::string& path, bool lasting, std::size_t eager_bytes) {
  Source source{path == "-" ? "standard input" : path, extension_of(path)};
  if (source.extension == ".gz") source.extension = extension_of(path.substr(0, path.size() - 3));
  const int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  struct stat status {};
  if (descriptor < 0 || fstat(descriptor, &status) != 0) cannot_read(source.name, errno);

  if (!is_mappable(path)) {
    read_stream(descriptor, status, source);
    return source;
  }
  const auto size = static_cast<std::size_t>(status.st_size);
  const int populate = size <= eager_bytes ? MAP_POPULATE : 0;
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE | populate, descriptor, 0);
  const int failure = errno;
  const std::size_t number = watch_input(path, descriptor, status);
  if (start == MAP_FAILED) cannot_read(source.name, failure);
  source.bytes = {static_cast<const char*>(start), size};
  source.owner = {start, [=](void* mapped) {
                    munmap(mapped, size);
                    if (!lasting) release_input(number);
                  }};
  source.mapped = true;
  return source;
}

}  // namespace

Source open_source(const std::string& path) { return open_any(path, false, 0); }

Source open_table(const std::string& path, std::size_t eager_bytes) {
  return open_any(path, true, eager_bytes);
}

}  // namespace coexec::table
