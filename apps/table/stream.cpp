#include "apps/table/stream.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include <cstdlib>
#include <deque>
#include <system_error>

#include "apps/common/paging.hpp"
#include "apps/table/inputs.hpp"

namespace coexec::table {
namespace {

/// A nameless file, where the runtime keeps its own.
class Spill {
 public:
  explicit Spill(std::string name) : name_(std::move(name)) {
    const char* chosen = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe): nothing sets it.
    if (chosen != nullptr && *chosen != 0) folder_ = chosen;
    std::string path = folder_ + "/coexec-XXXXXX";
    descriptor_ = mkostemp(path.data(), O_CLOEXEC);
    if (descriptor_ < 0) fail();
    unlink(path.c_str());
  }
  Spill(const Spill&) = delete;
  Spill& operator=(const Spill&) = delete;
  ~Spill() { close(descriptor_); }

  void append(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
      if (written < 0) fail();
      bytes.remove_prefix(written);
    }
  }

  Bytes map(const Runtime& runtime, std::size_t size) const {
    void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor_, 0);
    if (start == MAP_FAILED) fail();
    Bytes bytes{{static_cast<const char*>(start), size},
                {start, [size](void* mapped) { munmap(mapped, size); }}};
    runtime.paged(bytes.owner, std::as_bytes(std::span(bytes.view)));
    return bytes;
  }

 private:
  [[noreturn]] void fail() const {
    const std::string reason = std::generic_category().message(errno);
    throw Error("there is too little memory for " + name_ + ", and " + folder_ +
                " cannot take it: " + reason + ". Set TMPDIR to a folder with room.");
  }

  std::string name_;
  std::string folder_ = "/var/tmp";
  int descriptor_ = -1;
};

Bytes join_blocks(const Runtime& runtime, std::deque<std::string> blocks, std::size_t size) {
  const auto all = std::make_shared<SharedArray<char>>(runtime.allocate<char>(size));
  for (char* next = all->data(); !blocks.empty(); blocks.pop_front())
    next = std::ranges::copy(blocks.front(), next).out;
  return {{all->data(), size}, all};
}

}  // namespace

void cannot_read(const std::string& name, int code) {
  throw Error("cannot read " + name + ": " + std::generic_category().message(code));
}

// zlib passes through what is not compressed.
Bytes read_stream(const Runtime& runtime, int descriptor, const std::string& name) {
  constexpr unsigned block_bytes = 256U << 10;
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzdopen(descriptor, "rb"), gzclose);
  if (!file) throw std::bad_alloc();
  gzbuffer(file.get(), block_bytes / 2);
  struct stat before {};
  fstat(descriptor, &before);
  std::deque<std::string> blocks;
  std::optional<Spill> spill;
  std::size_t size = 0;
  for (int got = 1; got > 0;) {
    std::string& block = blocks.emplace_back(block_bytes, '\0');
    got = gzread(file.get(), block.data(), block_bytes);
    block.resize(std::max(0, got));
    size += block.size();
    if (!spill && beyond_room(runtime, size)) spill.emplace(name);
    for (; spill && !blocks.empty(); blocks.pop_front()) spill->append(blocks.front());
  }
  const int failure = errno;
  if (struct stat after{};
      S_ISREG(before.st_mode) && fstat(descriptor, &after) == 0 && !same_contents(before, after))
    throw Error(complaint_of_change(name));
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status == Z_ERRNO) cannot_read(name, failure);
  if (status != Z_OK) throw Error(name + " is a gzip file that is damaged or cut short");
  return spill ? spill->map(runtime, size) : join_blocks(runtime, std::move(blocks), size);
}

}  // namespace coexec::table
