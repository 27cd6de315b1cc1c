// Compares a loop's two bodies on sample chunks.
#include <utility>

#include "runtime/loop/comparison.hpp"
#include "runtime/loop/loop_state.hpp"
#include "runtime/loop/stray_writes.hpp"

namespace coexec::detail {
namespace {

class OneSide final : public Policy {
 public:
  explicit OneSide(std::size_t side) : side_(side) {}

  Plan plan(const Outlook& outlook) override {
    const auto& [chunks, sides, workers, passes] = outlook;
    Plan plan{std::vector<std::size_t>(sides.size()), std::vector<bool>(sides.size()), workers};
    plan.shares[side_] = chunks.size();
    plan.invited[side_] = true;
    return plan;
  }
  std::size_t claim_size(std::size_t side, Ranges left, double /*now*/) override {
    return left[side].size();
  }
  Steal steal(std::size_t /*side*/, Ranges /*left*/, double /*now*/) override { return {}; }

 private:
  std::size_t side_;
};

std::string why_out(const Binding& binding) {
  const Device& device = *binding.device;
  return device.info().name + " " +
         (device.lost() ? device.reason() : "sits out: " + binding.unfit_because);
}

}  // namespace

std::vector<std::string> LoopState::trial(std::size_t side, Range items,
                                          std::vector<Mismatch>& strays) {
  const auto snapshot = [&](bool with_partials) {
    std::vector<std::string> all;
    for (const Array& argument : body_->arguments) {
      ArrayState& array = *argument.state();
      std::span<const std::byte> bytes;
      if (array.role() == Role::partial && with_partials)
        bytes = array.accumulator(array.workers());
      if (array.role() == Role::output || array.role() == Role::inout) {
        if (array.mirror())
          memory_of(array).bring_to_host(array.bytes_for(items), [] { return false; });
        bytes = {array.item(items.begin), array.bytes_for(items).size()};
      }
      all.emplace_back(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    }
    return all;
  };
  mirrors_.begin_pass();
  const std::vector<std::string> before = snapshot(false);
  std::unique_ptr<Policy> usual = std::exchange(policy_, std::make_unique<OneSide>(side));
  CpuBody unwatched = std::move(cpu_);
  cpu_ = [&](const Chunk& chunk) {
    std::ranges::move(strays_of_cpu(*body_, chunk, [&] { unwatched(chunk); }),
                      std::back_inserter(strays));
  };
  std::vector<std::string> after;
  std::exception_ptr failure;
  try {
    drop_caches();
    if (run_now(items).sides[side].items < items.size()) throw Error(why_out(*bindings_[side - 1]));
    after = snapshot(true);
  } catch (...) {
    failure = std::current_exception();
  }
  policy_ = std::move(usual);
  cpu_ = std::move(unwatched);
  drop_caches();
  for (std::size_t i = 0; i < before.size(); ++i) {
    if (before[i].empty()) continue;
    const ArrayState& array = *body_->arguments[i].state();
    std::memcpy(array.item(items.begin), before[i].data(), before[i].size());
    if (!array.mirror()) continue;
    MirrorMemory& memory = memory_of(array);
    memory.directory().written_at(host_location, array.bytes_for(items));
    if (!memory.held) memory.complete_home([] { return false; });
  }
  if (failure) std::rethrow_exception(failure);
  return after;
}

std::vector<Mismatch> LoopState::check_bodies(double tolerance, std::size_t samples) {
  wait();
  await_callers_queue();
  runtime_->devices->open_and_wait();
  bind_new_devices(nullptr);
  await_devices(true);
  if (bindings_.empty())
    throw Error(options_.name + ": there is no device, or no device body, to check");
  for (const auto& binding : bindings_) {
    if (!binding->ready()) throw Error(why_out(*binding));
  }

  std::vector<Mismatch> found;
  const std::size_t chunks = divide_up(items_, chunk_);
  samples = std::min(std::max<std::size_t>(2, samples), chunks);
  for (std::size_t sample = 0; sample < samples; ++sample) {
    // The first and the last are among them: edges are where bodies differ most.
    const std::size_t chunk = sample * (chunks - 1) / std::max<std::size_t>(1, samples - 1);
    const Range items{chunk * chunk_, std::min(items_, (chunk + 1) * chunk_)};
    const std::vector<std::string> cpu = trial(cpu_side, items, found);
    for (std::size_t side = 1; side <= bindings_.size(); ++side) {
      const std::vector<Mismatch> strays = strays_of_device(bindings_[side - 1], items, *runtime_);
      found.insert(found.end(), strays.begin(), strays.end());
      if (!bindings_[side - 1]->ready()) throw Error(why_out(*bindings_[side - 1]));
      // They would reach the caller's own buffers.
      if (!strays.empty()) continue;
      const std::vector<std::string> theirs = trial(side, items, found);
      for (std::size_t i = 0; i < cpu.size(); ++i) {
        const ArrayState& array = *body_->arguments[i].state();
        const ElementType type{array.element_bytes(), array.real()};
        const std::optional<std::size_t> at = first_difference(type, cpu[i], theirs[i], tolerance);
        if (!at) continue;
        const std::size_t width = array.per_item() ? array.item_bytes() : array.bytes();
        Mismatch& mismatch = found.emplace_back(Mismatch{bindings_[side - 1]->device->info().name,
                                                         i, items.begin + *at / width,
                                                         *at % width / array.element_bytes()});
        mismatch.message = "argument " + std::to_string(i) + ", item " +
                           std::to_string(mismatch.item) + ", element " +
                           std::to_string(mismatch.element) + ": the CPU gives " +
                           show_element(type, cpu[i], *at) + ", but " + mismatch.device +
                           " gives " + show_element(type, theirs[i], *at);
      }
    }
  }
  return found;
}

}  // namespace coexec::detail
