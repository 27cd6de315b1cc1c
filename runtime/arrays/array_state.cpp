#include "runtime/arrays/array_state.hpp"

#include <utility>

namespace coexec {
namespace detail {

ArrayState::ArrayState(ArraySpec spec, unsigned workers) : spec_(std::move(spec)) {
  if (spec_.element_bytes == 0) throw Error("an element cannot have no bytes");
  if (spec_.per_item == 0 || spec_.elements % spec_.per_item != 0) {
    throw Error("an array of " + std::to_string(spec_.elements) +
                " elements cannot be cut into items of " + std::to_string(spec_.per_item));
  }
  if (role() == Role::partial) {
    const auto* identity = static_cast<const std::byte*>(spec_.identity);
    identity_.assign(identity, identity + spec_.element_bytes);
    accumulators_.resize(workers + 1);
  } else if (role() == Role::cache || role() == Role::scalar) {
    if (!spec_.owner) spec_.owner = allocate_pages(spec_.elements, spec_.element_bytes);
    spec_.data = spec_.owner.get();
  } else if (produced()) {
    return;
  } else if (spec_.data == nullptr && spec_.elements > 0 && !mirror()) {
    throw Error("an array's data cannot be null");
  } else if (per_item() && !mirror()) {
    whole_ = make_array(
        {.role = Role::broadcast, .data = spec_.data, .elements = bytes(), .element_bytes = 1}, 0);
  }
}

std::byte* ArrayState::item(std::size_t index) const {
  return (mirror() ? mirror()->storage->item(0) : static_cast<std::byte*>(spec_.data)) +
         index * item_bytes();
}

void ArrayState::copy_out(std::size_t offset, std::span<std::byte> out, CopyPool& copy_pool) const {
  if (!produced()) return copy_pool.copy(out.data(), item(0) + offset, out.size());
  const std::size_t first = offset / element_bytes();
  copy_pool.share(out.size() / element_bytes(), element_bytes(), [&](Range some) {
    spec_.produce({first + some.begin, first + some.end}, &out[some.begin * element_bytes()]);
  });
}

Range ArrayState::bytes_for(Range items) const {
  if (!per_item()) return {0, bytes()};
  return {window(items).begin * item_bytes(), window(items).end * item_bytes()};
}

const std::shared_ptr<ArrayState>& ArrayState::whole() const {
  return mirror() ? mirror()->storage : whole_;
}

bool ArrayState::per_item() const {
  return role() != Role::broadcast && role() != Role::partial && role() != Role::scalar;
}

Range ArrayState::window(Range items) const {
  return {items.begin - std::min(items.begin, halo()), std::min(this->items(), items.end + halo())};
}

void ArrayState::changed() {
  ++version_;
  drop();
}

double ArrayState::speed_of(Location device) const {
  const std::lock_guard lock(mutex_);
  const auto found = speeds_.find(device);
  return found != speeds_.end() ? found->second : 0;
}

void ArrayState::set_speed(Location device, double speed) {
  const std::lock_guard lock(mutex_);
  speeds_[device] = speed;
}

bool ArrayState::filled(Range items) const {
  const std::lock_guard lock(mutex_);
  return filled_.covers(items);
}

void ArrayState::fill(Range items) {
  const std::lock_guard lock(mutex_);
  filled_.add(items);
}

void ArrayState::drop() {
  const std::lock_guard lock(mutex_);
  filled_.clear();
  directory_.clear();
}

std::span<std::byte> ArrayState::accumulator(unsigned worker) {
  Accumulator& own = accumulators_.at(worker);
  if (!own.memory) own.memory = allocate_pages(spec_.elements, spec_.element_bytes);
  const std::span memory(static_cast<std::byte*>(own.memory.get()), bytes());
  if (!own.in_use) repeat(identity_, 0, memory);
  own.in_use = true;
  return memory;
}

void ArrayState::reset_accumulators() {
  for (Accumulator& accumulator : accumulators_) accumulator.in_use = false;
}

void ArrayState::merge(const std::byte* contribution, CopyPool* copy_pool) {
  const std::lock_guard lock(mutex_);
  const bool first = !std::exchange(accumulators_.back().in_use, true);
  std::byte* total = accumulator(workers()).data();
  const auto merge_part = [&](Range part) {
    const std::size_t at = part.begin * spec_.element_bytes;
    if (first) {
      std::memcpy(total + at, contribution + at, part.size() * spec_.element_bytes);
    } else {
      spec_.merge(total + at, contribution + at, part.size());
    }
  };
  if (copy_pool == nullptr) return merge_part({0, spec_.elements});
  copy_pool->share(spec_.elements, spec_.element_bytes, merge_part);
}

void ArrayState::merge_workers() {
  for (unsigned worker = 0; worker < workers(); ++worker) {
    if (accumulators_[worker].in_use) merge(accumulator(worker).data());
  }
}

void repeat(std::span<const std::byte> pattern, std::size_t skip,
            std::span<std::byte> destination) {
  std::size_t done = std::min(pattern.size(), destination.size());
  for (std::size_t i = 0; i < done; ++i) destination[i] = pattern[(skip + i) % pattern.size()];
  for (; done < destination.size(); done *= 2) {
    std::memcpy(&destination[done], destination.data(), std::min(done, destination.size() - done));
  }
}

std::shared_ptr<ArrayState> make_array(ArraySpec spec, unsigned workers) {
  return std::make_shared<ArrayState>(std::move(spec), workers);
}

}  // namespace detail

void Array::changed() const { state_->changed(); }

std::span<std::byte> Array::bytes() const {
  if (state_->role() == detail::Role::partial) return state_->accumulator(state_->workers());
  return {state_->item(0), state_->bytes()};
}

std::span<std::byte> Array::worker_bytes(unsigned worker) const {
  return state_->accumulator(worker);
}

}  // namespace coexec
