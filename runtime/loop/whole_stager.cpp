// The part of the Stager that serves whole-array bodies.
#include <utility>

#include "runtime/loop/mirrors.hpp"
#include "runtime/loop/stager.hpp"

namespace coexec::detail {

Piece Stager::cut_whole(Range items) {
  Piece piece;
  std::size_t traffic = 0;
  for (const Array& argument : binding_->body->arguments) {
    const auto& array = argument.state();
    if (!array->per_item() && !array->mirror()) continue;
    piece.windows.push_back({array, Piece::Route::whole});
    if (!array->written() || array->mirror()) continue;
    traffic += array->item_bytes();
    // A kernel may not write a buffer while its last results are mapped.
    piece.alone |= shares_host(binding_->device->memory_kind()) &&
                   session_.replica(array->whole()).segments[0].shared == nullptr;
  }
  const std::size_t grain = binding_->grain;
  const std::size_t most = traffic > 0 ? session_.slot_bytes() / traffic : items.size();
  piece.items =
      most < items.size()
          ? overlap(items, {items.begin, items.begin + std::max(grain, most / grain * grain)})
          : items;
  return piece;
}

cl_mem Stager::upload_whole(const std::shared_ptr<ArrayState>& array, Range items) {
  const Range bytes = array->bytes_for(items);
  Device& device = *binding_->device;
  MirrorMemory* mirror = array->mirror() ? &memory_of(*array) : nullptr;
  cl_mem callers = mirror != nullptr ? mirror->callers_buffer() : nullptr;
  Replica* replica = callers == nullptr ? &session_.replica(array->whole()) : nullptr;
  if (mirror == nullptr && std::exchange(replica->version, array->version()) != array->version())
    replica->valid.clear();

  const std::vector<Range> gaps =
      array->role() == Role::output ? std::vector<Range>()
      : mirror != nullptr           ? mirror->directory().missing_at(mirror->used_by(device), bytes)
                                    : replica->valid.missing(bytes);
  for (const Range gap : gaps) {
    if (mirror != nullptr) mirror->bring_to_host(gap, [this] { return pass_.out_of_grace(); });
    if (callers != nullptr) {
      // The host's copy is then the runtime's own.
      wait_for(enqueue("uploading", nullptr, clEnqueueWriteBuffer, session_.queue(), callers,
                       CL_TRUE, gap.begin, gap.size(), array->item(0) + gap.begin));
      stats_.bytes_to_device += gap.size();
    } else {
      move(array, gap, replica->segments[0], gap.begin);
    }
    const auto access = pass_.host_access(device);
    if (mirror != nullptr) mirror->directory().copied_to(mirror->used_by(device), gap);
    if (mirror == nullptr && array->role() == Role::input) replica->valid.add(gap);
  }
  return callers != nullptr ? callers : replica->segments[0].buffer.get();
}

}  // namespace coexec::detail
