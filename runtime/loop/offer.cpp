#include "runtime/loop/offer.hpp"

#include <cmath>
#include <utility>

#include "runtime/loop/mirrors.hpp"

namespace coexec::detail {
namespace {

Intervals chunks_held(ArrayState& array, const Device& device, std::size_t chunk) {
  // A mirror's directory is in bytes.
  const std::size_t unit = array.mirror() ? array.item_bytes() : 1;
  const Intervals valid =
      array.mirror() ? memory_of(array).directory().valid_at(memory_of(array).used_by(device))
                     : array.directory().valid_at(device.location());
  Intervals chunks;
  for (const Range range : valid.ranges()) {
    const std::size_t end = range.end / unit;
    chunks.add({divide_up(range.begin, unit * chunk),
                end == array.items() ? divide_up(end, chunk) : end / chunk});
  }
  return chunks;
}

/// The cores that a device's feeding keeps busy throughout a pass.
unsigned feeding_cores(const Binding& binding) {
  // With some to spare, so that the number can grow until the bus is full.
  const double busy = binding.copying_cores;
  const auto copying = static_cast<unsigned>(busy < 0.4 ? 0 : std::ceil(1.2 * busy));
  return std::max(copying, binding.device->spins() ? 1U : 0U);
}

}  // namespace

LastingArrays::LastingArrays(const DeviceBody& body) {
  for (const Array& argument : body.arguments) {
    if (argument.state()->per_item() && argument.state()->role() != Role::output)
      arrays_.push_back(argument.state());
  }
  std::ranges::stable_sort(arrays_, std::greater(), &ArrayState::item_bytes);
  versions_.resize(arrays_.size());
}

Arrays LastingArrays::for_pass(bool cold) {
  Arrays lasting;
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    const ArrayState& array = *arrays_[i];
    const std::uint64_t before = std::exchange(versions_[i], array.version());
    const bool lasts = array.mirror()                ? memory_of(array).held
                       : array.role() == Role::input ? before == 0 || before == array.version()
                                                     : array.role() == Role::cache && !cold;
    if (lasts) lasting.push_back(arrays_[i]);
  }
  return lasting;
}

ArrayState* LastingArrays::data() const {
  const auto found = std::ranges::find(arrays_, Role::input, &ArrayState::role);
  return found != arrays_.end() ? found->get() : nullptr;
}

Offer offer_of(const Binding& binding, const PassSetup& setup) {
  const Device& device = *binding.device;
  Offer offer{.ready = binding.ready()};
  if (!offer.ready || !setup.weighs_moves) return offer;

  const unsigned spare = setup.cores - std::min(setup.cores, setup.workers);
  const auto from_workers = [spare](unsigned cores) { return cores - std::min(cores, spare); };
  offer.displaces = from_workers(feeding_cores(binding));
  offer.move_toll = std::min(1.0, 1.0 * from_workers(device.upload_cores()) / setup.workers);
  std::size_t item_bytes = 0;
  std::size_t written_bytes = 0;
  for (const auto& array : setup.lasting) {
    const bool read_in_place = shares_host(device.memory_kind()) && array->role() == Role::input &&
                               !binding.body->whole_arrays && !array->produced() &&
                               can_share(device.info(), array->item(0));
    if (read_in_place) continue;
    if (item_bytes == 0) offer.held = chunks_held(*array, device, setup.chunk);
    item_bytes += array->item_bytes();
    // A mirror that one pass reads is often what the last wrote.
    if (array->written() || array->mirror()) written_bytes += array->item_bytes();
  }
  if (item_bytes == 0) return offer;
  offer.only_copy = static_cast<double>(written_bytes) / static_cast<double>(item_bytes);
  offer.move_seconds = static_cast<double>(item_bytes * setup.chunk) / device.bus_rate();
  return offer;
}

}  // namespace coexec::detail
