#include "runtime/share/exchange.hpp"

#include <utility>

namespace coexec::detail {
namespace {

using Use = HostCopy::Use;

bool is_written(Use use) { return use == Use::merged || use == Use::written_slices; }

/// A range may be rounded up beyond its arrays.
Range slices_of(const Operand& operand, Range items) {
  return overlap(operand.role->bytes_for(items), {0, operand.bytes});
}

}  // namespace

Exchange::Exchange(const Operands& operands, std::span<Parameter> parameters,
                   cl_command_queue queue)
    : operands_(operands), parameters_(parameters), queue_(queue) {
  for (const Operand& operand : operands) {
    HostCopy copy{.use = use_of(operand), .bytes = operand.bytes};
    for (const std::size_t argument : operand.arguments)
      copy.unit = std::max(copy.unit, parameters[argument].unit);
    if (is_written(copy.use) && (operand.flags & CL_MEM_HOST_READ_ONLY) != 0) {
      throw Unfit(fmt::format("the flags of argument {} keep the host from writing it",
                              operand.arguments[0]));
    }
    for (std::size_t i = 0; i < copies_->size(); ++i) {
      const Operand& other = operands[i];
      if (other.within != operand.within || overlap(other.extent, operand.extent).empty()) continue;
      if (!is_written(copy.use) && !is_written((*copies_)[i].use)) continue;
      throw Unfit(fmt::format("arguments {} and {} overlap, and it may write one",
                              other.arguments[0], operand.arguments[0]));
    }
    copies_->push_back(std::move(copy));
  }
}

Exchange::~Exchange() {
  if (mapped_.empty() && commands_.empty()) return;
  for (const auto& [buffer, pointer] : mapped_)
    clEnqueueUnmapMemObject(queue_, buffer, pointer, 0, nullptr, nullptr);
  clFinish(queue_);
}

// Drivers do not enforce CL_MEM_READ_ONLY, and programs that write such buffers abound. A cast
// drops `const` as easily.
Use Exchange::use_of(const Operand& operand) const {
  if (operand.role) return operand.role->written() ? Use::written_slices : Use::read_slices;
  const auto read_only = [&](std::size_t index) {
    const Parameter& parameter = parameters_[index];
    return !parameter.seen_written &&
           (parameter.qualified_const || (operand.flags & CL_MEM_READ_ONLY) != 0);
  };
  return std::ranges::all_of(operand.arguments, read_only) ? Use::audited : Use::merged;
}

std::byte* Exchange::map(const Operand& operand, Range bytes, cl_map_flags flags) {
  cl_event event = nullptr;
  cl_int status = CL_SUCCESS;
  void* pointer = clEnqueueMapBuffer(queue_, operand.buffer.get(), CL_FALSE, flags, bytes.begin,
                                     bytes.size(), 0, nullptr, &event, &status);
  check(status, "mapping a buffer");
  commands_.add(Event(event));
  mapped_.emplace_back(operand.buffer.get(), pointer);
  bytes_to_host_ += bytes.size();
  return static_cast<std::byte*>(pointer);
}

void Exchange::read(const Operand& operand, Range bytes, std::byte* copy) {
  if (bytes.empty()) return;
  commands_.add(enqueue("reading a buffer", nullptr, clEnqueueReadBuffer, queue_,
                        operand.buffer.get(), CL_FALSE, bytes.begin, bytes.size(),
                        copy + bytes.begin));
  bytes_to_host_ += bytes.size();
}

void Exchange::fetch(Range items, CopyStore& store, const Budget& budget) {
  store.rewind();
  for (std::size_t i = 0; i < operands_.size(); ++i) {
    const Operand& operand = operands_[i];
    HostCopy& copy = (*copies_)[i];
    if (copy.use == Use::read_slices) {
      // The mirror's own copy, which lasts while it is held.
      MirrorMemory& memory = memory_of(*operand.role);
      copy.work = memory.host().data();
      copy.room = copy.bytes;
      copy.owners.push_back(memory.shared_from_this());
      for (const Range gap :
           memory.directory().missing_at(host_location, slices_of(operand, items)))
        read(operand, gap, copy.work);
      continue;
    }
    copy.work = store.take(copy.bytes, budget, copy);
    if (copy.use == Use::merged) {
      copy.before = store.take(copy.bytes, budget, copy);
      read(operand, {0, copy.bytes}, copy.before);
    } else if (copy.use != Use::written_slices) {
      // OpenCL lets a kernel read a buffer that is mapped for reading.
      copy.before = map(operand, {0, copy.bytes}, CL_MAP_READ);
    } else {
      // An output too: many a kernel leaves its borders alone.
      read(operand, slices_of(operand, items), copy.work);
    }
  }
  commands_.confirm();
  for (const Operand& operand : operands_) {
    if (operand.role && !operand.role->written())
      memory_of(*operand.role).directory().copied_to(host_location, slices_of(operand, items));
  }
}

std::optional<std::size_t> Exchange::audit() {
  std::optional<std::size_t> written;
  for (std::size_t i = 0; i < operands_.size(); ++i) {
    if ((*copies_)[i].use != Use::audited || (*copies_)[i].changed_span().empty()) continue;
    written = operands_[i].arguments[0];
    parameters_[*written].seen_written = true;
  }
  return written;
}

std::optional<std::size_t> Exchange::merge(Range items, CopyPool& copiers) {
  std::vector<std::byte*> spans(operands_.size());
  for (std::size_t i = 0; i < operands_.size(); ++i) {
    const Range span = (*copies_)[i].changed_span();
    if (span.empty()) continue;
    spans[i] = map(operands_[i], span, CL_MAP_READ | CL_MAP_WRITE);
    bytes_to_device_ += span.size();
  }
  commands_.confirm();
  for (std::size_t i = 0; i < operands_.size(); ++i) {
    const HostCopy& copy = (*copies_)[i];
    std::atomic<bool> collided = false;
    copy.each_change(spans[i], copiers, [&](const Versions& block) {
      if (collide(block, copy.unit)) collided = true;
    });
    if (collided) return operands_[i].arguments[0];
  }
  for (std::size_t i = 0; i < operands_.size(); ++i) {
    const HostCopy& copy = (*copies_)[i];
    copy.each_change(spans[i], copiers, merge_into_device);
    const Range bytes = copy.use == Use::written_slices ? slices_of(operands_[i], items) : Range();
    if (bytes.empty()) continue;
    commands_.add(enqueue("writing a buffer", nullptr, clEnqueueWriteBuffer, queue_,
                          operands_[i].buffer.get(), CL_FALSE, bytes.begin, bytes.size(),
                          copy.work + bytes.begin));
    bytes_to_device_ += bytes.size();
  }
  return std::nullopt;
}

void Exchange::finish() {
  while (!mapped_.empty()) {
    const auto [buffer, pointer] = mapped_.back();
    mapped_.pop_back();
    commands_.add(
        enqueue("unmapping a buffer", nullptr, clEnqueueUnmapMemObject, queue_, buffer, pointer));
  }
  commands_.confirm();
}

}  // namespace coexec::detail
