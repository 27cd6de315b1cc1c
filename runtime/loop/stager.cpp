#include "runtime/loop/stager.hpp"

#include <bit>

#include "runtime/loop/mirrors.hpp"

namespace coexec::detail {

namespace {

using Route = Piece::Route;

/// Enough wide rows to fill a large GPU.
constexpr std::size_t slots_an_upload = 8;

/// Where the first `count` items of `ranges` end, if there are more.
std::optional<std::size_t> end_of_first(std::span<const Range> ranges, std::size_t count) {
  for (const Range range : ranges) {
    if (range.size() > count) return range.begin + count;
    count -= range.size();
  }
  return std::nullopt;
}

/// `offset` is aligned.
cl_mem view(Piece& piece, const Block& block, std::size_t offset, std::size_t bytes) {
  return piece.views.emplace_back(part_of(block, {offset, offset + bytes}).buffer).get();
}

}  // namespace

void Stager::send(const ArrayState& array, Range bytes, const Block& block, std::size_t offset) {
  if (bytes.empty()) return;
  const auto fill = [&](std::span<std::byte> stage, std::size_t done) {
    const auto access = pass_.host_access(*binding_->device);
    array.copy_out(bytes.begin + done, stage, session_.copy_pool());
  };
  session_.memory().write(block, offset, bytes.size(), fill);
  stats_.bytes_to_device += bytes.size();
}

void Stager::move(const std::shared_ptr<ArrayState>& array, Range bytes, const Block& block,
                  std::size_t offset) {
  // Workers stop only between claims, which a smaller upload would not last for.
  constexpr std::size_t bytes_worth_a_loan = std::size_t{512} << 10;
  const bool lasting = std::ranges::count(pass_.setup().lasting, array) > 0;
  if (!lasting && (array->per_item() || bytes.size() < bytes_worth_a_loan))
    return stream(*array, bytes, block, offset);

  const double began = pass_.now();
  const unsigned cores = binding_->device->upload_cores();
  const Pass::Loan loan(pass_, bytes.size() >= bytes_worth_a_loan ? cores : 0);
  session_.copy_pool().use_threads(cores);
  send(*array, bytes, block, offset);
  // A driver may need a worker's core too, until the last byte has arrived.
  if (!pass_.queue().range(cpu_side).empty()) wait_for(session_.memory().publish());
  if (lasting) moved_ = {moved_.bytes + bytes.size(), moved_.seconds + pass_.now() - began};
}

/// A copy that waits for a thread with no core is slower than one with fewer threads.
void Stager::use_usual_cores() {
  const unsigned all = binding_->device->upload_cores();
  const unsigned idle = pass_.setup().cores - std::min(pass_.setup().cores, pass_.workers.load());
  session_.copy_pool().use_threads(binding_->copying_cores > 0 ? std::clamp(idle, 1U, all) : all);
}

void Stager::stream(const ArrayState& array, Range bytes, const Block& block, std::size_t offset) {
  use_usual_cores();
  send(array, bytes, block, offset);
}

void Stager::begin_pass() {
  session_.sweep();
  for (const Array& argument : binding_->body->arguments) {
    const auto& array = argument.state();
    scalars_.emplace_back();
    if (array->role() == Role::scalar) {
      const auto access = pass_.host_access(*binding_->device);
      scalars_.back().assign(array->item(0), array->item(0) + array->bytes());
    } else if (array->mirror() || (binding_->body->whole_arrays && array->per_item())) {
      continue;
    } else if (array->role() == Role::broadcast || array->role() == Role::input) {
      Replica& replica = session_.replica(array);
      if (array->role() == Role::broadcast && replica.version != array->version()) {
        move(array, {0, array->bytes()}, replica.segments[0], 0);
      }
      replica.version = array->version();
    }
  }
  reset_partials();
}

void Stager::reset_partials() {
  constexpr std::size_t longest_pattern = 128;
  for (const Array& argument : binding_->body->arguments) {
    const auto& array = argument.state();
    if (array->role() != Role::partial || array->bytes() == 0) continue;
    const Block& block = session_.replica(array).segments[0];
    const std::span identity = array->identity();
    // Under SVM a write is a plain store, far quicker than a command.
    if (block.shared == nullptr && std::has_single_bit(identity.size()) &&
        identity.size() <= longest_pattern) {
      session_.commands().add(enqueue("clearing memory", nullptr, clEnqueueFillBuffer,
                                      session_.queue(), block.buffer.get(), identity.data(),
                                      identity.size(), 0, block.bytes));
    } else {
      session_.memory().write(block, 0, block.bytes, [&](std::span<std::byte> stage, auto done) {
        repeat(identity, done, stage);
      });
    }
  }
}

/// The items of a resident input or cache that the device must be sent.
std::vector<Range> Stager::absent(const std::shared_ptr<ArrayState>& array, Range items) {
  if (array->role() == Role::input) return session_.replica(array).valid.missing(items);
  if (pass_.setup().cold) return {};
  return array->directory().missing_at(binding_->device->location(), items);
}

Piece Stager::cut(Range items) {
  if (binding_->body->whole_arrays) return cut_whole(items);
  const std::size_t grain = binding_->grain;
  const auto shorten = [&](std::size_t count) {
    if (count < items.size()) {
      items.end = std::min(items.end, items.begin + std::max(grain, count / grain * grain));
    }
  };
  Piece piece;
  for (const Array& argument : binding_->body->arguments) {
    const auto& array = argument.state();
    if (!array->per_item()) continue;
    piece.windows.push_back({array, Route::streamed});
    if (array->role() != Role::input && array->role() != Role::cache) continue;
    const std::size_t step = session_.replica(array).segment_items;
    shorten(step - items.begin % step);
  }

  const std::size_t alignment = session_.device().info.alignment;
  std::size_t slot_bytes = 0;  // For each item.
  std::size_t padding = 0;
  for (Piece::Window& window : piece.windows) {
    const ArrayState& array = *window.array;
    const Range wanted = array.window(items);
    if (array.role() == Role::input || array.role() == Role::cache) {
      Replica& replica = session_.replica(window.array);
      if (session_.make_resident(array, replica, wanted)) {
        const std::size_t offset = wanted.begin % replica.segment_items;
        const bool direct = offset * array.item_bytes() % alignment == 0 &&
                            offset + wanted.size() <= replica.segment_items;
        window.route = direct ? Route::direct : Route::gathered;
        const std::vector<Range> gaps = absent(window.array, items);
        piece.alone |= array.role() == Role::cache && !gaps.empty();
        // An upload is cut short, so that it overlaps the piece before.
        const std::size_t most =
            std::max<std::size_t>(1, slots_an_upload * session_.slot_bytes() / array.item_bytes());
        shorten(end_of_first(gaps, std::bit_floor(most)).value_or(items.end) - items.begin);
      }
    }
    if (window.route == Route::direct) continue;
    slot_bytes += array.item_bytes();
    padding += 2 * array.halo() * array.item_bytes() + alignment;
  }
  // A power of two keeps the next piece aligned.
  if (slot_bytes > 0) {
    const std::size_t room = session_.slot_bytes() - std::min(session_.slot_bytes(), padding);
    if (items.size() > room / slot_bytes) shorten(std::bit_floor(room / slot_bytes));
  }
  piece.items = items;
  if (slot_bytes > 0) piece.slot = &session_.slot(turn_++);
  return piece;
}

void Stager::refresh(const std::shared_ptr<ArrayState>& array, Range items) {
  Replica& replica = session_.replica(array);
  const std::size_t item_bytes = array->item_bytes();
  for (const Range gap : absent(array, items)) {
    replica.for_parts(gap, [&](const Block& block, std::size_t offset, Range part) {
      move(array, {part.begin * item_bytes, part.end * item_bytes}, block, offset * item_bytes);
    });
    if (array->role() == Role::input) replica.valid.add(gap);
  }
}

void Stager::copy_on_device(Piece& piece, const Piece::Window& window, bool to_slot) {
  const std::size_t item_bytes = window.array->item_bytes();
  const Range wanted = window.array->window(piece.items);
  session_.replica(window.array)
      .for_parts(wanted, [&](const Block& block, auto offset, Range part) {
        const std::size_t bytes = part.size() * item_bytes;
        const std::size_t in_slot = window.slot_offset + (part.begin - wanted.begin) * item_bytes;
        Part from = part_of(block, {offset * item_bytes, offset * item_bytes + bytes});
        Part to = part_of(*piece.slot, {in_slot, in_slot + bytes});
        if (!to_slot) std::swap(from, to);
        session_.commands().add(enqueue("copying", nullptr, clEnqueueCopyBuffer, session_.queue(),
                                        from.buffer.get(), to.buffer.get(), from.offset, to.offset,
                                        bytes));
        piece.views.push_back(std::move(from.buffer));
        piece.views.push_back(std::move(to.buffer));
      });
}

void Stager::upload(Piece& piece) {
  std::size_t slot_used = 0;
  const std::size_t moved_before = moved_.bytes;
  auto window = piece.windows.begin();
  for (const Array& argument : binding_->body->arguments) {
    const auto& array = argument.state();
    if (array->role() == Role::input && !array->mirror())
      array->directory().copied_to(binding_->device->location(), piece.items);
    if (array->mirror() || (binding_->body->whole_arrays && array->per_item())) {
      piece.arguments.push_back(upload_whole(array, piece.items));
      continue;
    }
    if (!array->per_item()) {
      piece.arguments.push_back(array->role() == Role::scalar
                                    ? nullptr
                                    : session_.replica(array).segments[0].buffer.get());
      continue;
    }
    const Range wanted = array->window(piece.items);
    const std::size_t bytes = wanted.size() * array->item_bytes();
    if (window->route != Route::streamed) refresh(array, wanted);
    if (window->route == Route::direct) {
      session_.replica(array).for_parts(wanted, [&](const Block& block, auto offset, Range) {
        piece.arguments.push_back(view(piece, block, offset * array->item_bytes(), bytes));
      });
    } else {
      window->slot_offset = slot_used;
      slot_used += round_up(bytes, session_.device().info.alignment);
      piece.arguments.push_back(view(piece, *piece.slot, window->slot_offset, bytes));
      const bool blank =
          array->role() == Role::output || (array->role() == Role::cache && pass_.setup().cold);
      if (window->route == Route::streamed && !blank) {
        stream(*array, array->bytes_for(piece.items), *piece.slot, window->slot_offset);
      }
    }
    ++window;
  }
  Event arrival = session_.memory().publish();
  if (moved_.bytes > moved_before) piece.moved = std::move(arrival);
  for (const Piece::Window& gathered : piece.windows) {
    if (gathered.route == Route::gathered) copy_on_device(piece, gathered, true);
  }
}

void Stager::read(Piece& piece, const std::shared_ptr<ArrayState>& array, const Block& block,
                  std::size_t offset, std::size_t bytes, bool more_to_come) {
  piece.results.push_back(
      {array, session_.memory().read(block, offset, bytes, piece.done.get(), more_to_come)});
  stats_.bytes_to_host += bytes;
}

void Stager::download(Piece& piece, bool more_to_come) {
  for (const Piece::Window& window : piece.windows) {
    if (window.route == Route::gathered && window.array->role() == Role::cache) {
      copy_on_device(piece, window, false);
    }
  }
  piece.done = session_.commands().last();
  check(clFlush(session_.queue()), "launching");
  for (const Piece::Window& window : piece.windows) {
    if (window.route == Route::whole && window.array->written() && !window.array->mirror()) {
      const Range bytes = window.array->bytes_for(piece.items);
      read(piece, window.array, session_.replica(window.array->whole()).segments[0], bytes.begin,
           bytes.size(), more_to_come);
    }
    if (window.route != Route::streamed || window.array->role() == Role::input) continue;
    read(piece, window.array, *piece.slot, window.slot_offset,
         piece.items.size() * window.array->item_bytes(), more_to_come);
  }
}

void Stager::download_partials(Piece& piece) {
  for (const Array& argument : binding_->body->arguments) {
    const auto& array = argument.state();
    if (array->role() != Role::partial || array->bytes() == 0) continue;
    read(piece, array, session_.replica(array).segments[0], 0, array->bytes(), false);
  }
}

void Stager::spoil(const Piece& piece) {
  const auto access = pass_.host_access(*binding_->device);
  for (const Piece::Window& window : piece.windows) {
    if (!window.array->mirror() || !window.array->written()) continue;
    MirrorMemory& mirror = memory_of(*window.array);
    mirror.directory().spoiled_at(mirror.used_by(*binding_->device),
                                  window.array->bytes_for(piece.items));
  }
}

void Stager::deliver(const Piece& piece) {
  use_usual_cores();
  for (const auto& [array, reading] : piece.results) {
    if (array->role() == Role::partial) {
      array->merge(reading.data, &session_.copy_pool());
    } else {
      session_.copy_pool().copy(array->item(piece.items.begin), reading.data,
                                piece.items.size() * array->item_bytes());
    }
  }
  for (const Piece::Window& window : piece.windows) {
    if (window.array->mirror() && window.array->written()) {
      MirrorMemory& mirror = memory_of(*window.array);
      mirror.directory().written_at(mirror.used_by(*binding_->device),
                                    window.array->bytes_for(piece.items));
    }
    if (window.array->role() == Role::cache && window.route != Route::streamed) {
      window.array->directory().written_at(binding_->device->location(), piece.items);
    }
  }
}

}  // namespace coexec::detail
