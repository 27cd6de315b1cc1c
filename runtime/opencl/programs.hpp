// Builds each program once for a device, from the disk cache where it can.
#pragma once

#include <atomic>
#include <map>

#include "runtime/base/log.hpp"
#include "runtime/opencl/discovery.hpp"
#include "runtime/opencl/program_cache.hpp"

namespace coexec::detail {

class Programs {
 public:
  /// On disk. A caller's own program is not: the files that it includes may change, and a binary
  /// need not describe its kernels' parameters.
  enum class Stored { yes, no };

  Programs(cl_context context, Found device, ProgramCache cache, Log& log)
      : context_(context), device_(std::move(device)), cache_(std::move(cache)), log_(log) {}

  /// Throws Unfit, with the compiler's log, if the source does not build. `kernel` is the one
  /// that it is wanted for.
  cl_program get(const std::string& source, const std::string& options, const std::string& kernel,
                 Stored stored = Stored::yes);
  /// As Launch::recall and Launch::remember.
  std::optional<std::string> recall(const std::string& question);
  void remember(const std::string& question, const std::string& answer);
  /// For any thread: whether a build is under way that the end of earlier runs has cut short.
  bool building_again() const { return building_again_; }

 private:
  struct Built {
    Program program;
    std::string failure;
  };

  /// For this device under this driver.
  std::string key_for(const std::string& text) const;
  Program from_cache(const std::string& key, const std::string& options) const;
  Built from_source(const std::string& source, const std::string& options) const;
  void save(const std::string& key, cl_program program) const;

  cl_context context_;
  Found device_;
  ProgramCache cache_;
  Log& log_;
  std::map<std::string, Built> built_;
  std::map<std::string, std::string> answers_;
  std::atomic<bool> building_again_ = false;
};

}  // namespace coexec::detail
