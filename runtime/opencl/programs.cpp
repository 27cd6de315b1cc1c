#include "runtime/opencl/programs.hpp"

#include <bit>

namespace coexec::detail {
namespace {

/// Drivers seldom check an allocation. LLVM ends the process when one fails, and PoCL crashes if it
/// cannot have 256 MiB to write a binary in.
constexpr std::size_t room_to_build = std::size_t{256} << 20;
constexpr std::size_t room_to_save = std::size_t{384} << 20;

cl_int compile(Program& program, cl_device_id device, const std::string& options) {
  try {
    return clBuildProgram(program.get(), 1, &device, options.c_str(), nullptr, nullptr);
  } catch (const std::bad_alloc&) {
    // It has come through the driver's C, which still holds the program's lock.
    std::ignore = program.release();
    throw DriverError("ran out of memory while building a program");
  }
}

}  // namespace

std::string Programs::key_for(const std::string& text) const {
  const DeviceInfo& info = device_.info;
  return info.platform + '\n' + info.name + '\n' + info.driver + '\n' + text + '\0';
}

std::optional<std::string> Programs::recall(const std::string& question) {
  const auto found = answers_.find(question);
  return found != answers_.end() ? found->second : cache_.load(key_for("?\n" + question));
}

void Programs::remember(const std::string& question, const std::string& answer) {
  answers_[question] = answer;
  cache_.store(key_for("?\n" + question), answer);
}

cl_program Programs::get(const std::string& source, const std::string& options,
                         const std::string& kernel, Stored stored) {
  const DeviceInfo& info = device_.info;
  const std::string key = key_for(options + '\n' + source);
  auto found = built_.find(key);
  if (found == built_.end()) {
    if (!can_allocate(room_to_build))
      throw Unfit("the process's limit on memory leaves too little to build a program");
    const Clock::time_point began = Clock::now();
    Built built{stored == Stored::yes ? from_cache(key, options) : Program(), {}};
    const bool cached = built.program != nullptr;
    if (stored == Stored::no) {
      built = from_source(source, options);
    } else if (!cached) {
      // Ever more rarely, in case it never ends.
      building_again_ = std::has_single_bit(cache_.begin_build(key));
      built = from_source(source, options);
      if (built.program) save(key, built.program.get());
      cache_.end_build(key);
      building_again_ = false;
    }
    log_.info("{} {} the program of {} in {:.3f} s", info.name,
              cached          ? "loaded"
              : built.program ? "built"
                              : "failed to build",
              kernel, seconds_since(began));
    log_.debug("its options: {}", options);
    found = built_.emplace(key, std::move(built)).first;
  }
  if (!found->second.program) throw Unfit(found->second.failure);
  return found->second.program.get();
}

Program Programs::from_cache(const std::string& key, const std::string& options) const {
  const std::optional<std::string> binary = cache_.load(key);
  if (!binary) return {};
  const std::size_t size = binary->size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary->data());
  Program program(
      clCreateProgramWithBinary(context_, 1, &device_.id, &size, &bytes, nullptr, nullptr));
  if (program && compile(program, device_.id, options) == CL_SUCCESS) return program;
  return {};
}

Programs::Built Programs::from_source(const std::string& source, const std::string& options) const {
  const char* text = source.c_str();
  auto program =
      create<Program>("loading a program", clCreateProgramWithSource, context_, 1, &text, nullptr);
  const cl_int status = compile(program, device_.id, options);
  if (status == CL_SUCCESS) return {std::move(program), {}};
  return {{},
          "the kernel does not build (OpenCL error " + std::to_string(status) + "): " +
              query_text(clGetProgramBuildInfo, program.get(), device_.id, CL_PROGRAM_BUILD_LOG)};
}

void Programs::save(const std::string& key, cl_program program) const {
  if (!cache_.enabled() || !can_allocate(room_to_save)) return;
  // In an adopted context of several devices the first question fails, and nothing is kept.
  std::size_t size = 0;
  if (clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr) !=
          CL_SUCCESS ||
      size == 0) {
    return;
  }
  std::string binary(size, '\0');
  char* bytes = binary.data();
  if (clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, nullptr) == CL_SUCCESS) {
    cache_.store(key, binary);
  }
}

}  // namespace coexec::detail
