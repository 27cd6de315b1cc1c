#include "runtime/share/grid.hpp"

#include <fmt/format.h>

#include <bit>

#include "runtime/base/intervals.hpp"

namespace coexec::detail {

Grid::Grid(NdRange global, NdRange local, bool by_last, std::size_t largest_group)
    : global_(global),
      local_(local),
      usual_group_(std::bit_floor(std::clamp<std::size_t>(largest_group, 1, 128))),
      split_(global.dimensions - 1) {
  if (global.dimensions < 1 || global.dimensions > 3)
    throw Error("the global size must have one to three dimensions");
  if (!free_groups() && local.dimensions != global.dimensions) {
    throw Error(fmt::format("the global size has {} dimensions, but the local size has {}",
                            global.dimensions, local.dimensions));
  }
  for (unsigned dimension = 0; dimension < 3; ++dimension) {
    if (dimension >= global.dimensions) global_.sizes[dimension] = local_.sizes[dimension] = 1;
    if (grain(dimension) == 0) throw Error("a local size cannot be 0. Give {} to leave it out.");
    if (static_cast<std::ptrdiff_t>(global_.sizes[dimension] | local_.sizes[dimension]) < 0)
      throw Error("a size cannot be negative");
  }
  // The last dimension keeps each side's memory together, if it has enough to balance with.
  static constexpr std::size_t enough_groups = 16;
  const auto groups = [this](unsigned dimension) {
    return std::min(enough_groups, global_.sizes[dimension] / grain(dimension));
  };
  for (unsigned dimension = split_; !by_last && dimension-- > 0;) {
    if (groups(dimension) > groups(split_)) split_ = dimension;
  }
}

std::size_t Grid::grain(unsigned dimension) const {
  return !free_groups() ? local_.sizes[dimension] : dimension == 0 ? usual_group_ : 1;
}

double Grid::work_items() const {
  const auto [x, y, z] = global_.sizes;
  return static_cast<double>(x) * static_cast<double>(y) * static_cast<double>(z);
}

const char* Grid::obstacle() const {
  for (unsigned dimension = 0; dimension < 3; ++dimension) {
    // A GPU's offsets may have only 32 bits, and one carries a size on top of another.
    if (global_.sizes[dimension] >> 31 != 0) return "its range has a side of 2^31 or more";
    if (!free_groups() && global_.sizes[dimension] % local_.sizes[dimension] != 0)
      return "its global size is not a multiple of its local size";
  }
  return nullptr;
}

Sizes Grid::group() const {
  if (!free_groups()) return local_.sizes;
  std::size_t width = usual_group_;
  while (split_ != 0 && global_.sizes[0] % width != 0) --width;
  return {width, 1, 1};
}

std::size_t Grid::groups_across() const {
  const Sizes sizes = group();
  std::size_t groups = 1;
  for (unsigned dimension = 0; dimension < 3; ++dimension)
    groups *= dimension == split_ ? 1 : global_.sizes[dimension] / sizes[dimension];
  return groups;
}

std::string Grid::macros() const {
  return fmt::format(
      "#define COEXEC_DIMENSIONS {}\n#define COEXEC_SPLIT {}\n#define COEXEC_CARRIER {}\n",
      global_.dimensions, split_, carrier());
}

void Grid::launch_part(cl_command_queue queue, cl_kernel kernel, Range items,
                       Commands& commands) const {
  Sizes local = group();
  // Only free groups leave a rest. PoCL compiles again for each local size, so that has groups
  // of 1.
  const std::size_t rest = items.size() % local[split_];
  for (const Range part :
       {Range{items.begin, items.end - rest}, Range{items.end - rest, items.end}}) {
    Sizes offset{};
    offset[split_] = part.begin;
    offset[carrier()] = this->items();
    Sizes size = global_.sizes;
    size[split_] = part.size();
    if (!part.empty()) {
      commands.add(enqueue("launching", nullptr, clEnqueueNDRangeKernel, queue, kernel, 3,
                           offset.data(), size.data(), local.data()));
    }
    local[split_] = 1;
  }
}

Event Grid::launch_whole(cl_command_queue queue, cl_kernel kernel,
                         std::span<const cl_event> after) const {
  cl_event event = nullptr;
  check(clEnqueueNDRangeKernel(queue, kernel, global_.dimensions, nullptr, global_.sizes.data(),
                               free_groups() ? nullptr : local_.sizes.data(), after.size(),
                               after.empty() ? nullptr : after.data(), &event),
        "launching");
  return Event(event);
}

}  // namespace coexec::detail
