#include "runtime/loop/stray_writes.hpp"

#include "runtime/loop/launcher.hpp"
#include "runtime/loop/mirrors.hpp"

namespace coexec::detail {
namespace {

using Bytes = std::vector<std::byte>;

/// What no body reads is filled with this, so that writing the value that was there shows too.
constexpr std::byte untouched{0xA5};
/// How far from a slice the host's arrays are watched, and a device's copy goes on.
constexpr std::size_t widest_margin = std::size_t{16} << 20;

/// Some of an array's bytes, as a body is given them.
struct Watched {
  std::size_t start = 0;  ///< In the array.
  Bytes before;
  Range allowed;  ///< In `before`.
};

/// All of it, made current.
std::span<std::byte> on_host(const ArrayState& array) {
  if (array.mirror()) {
    MirrorMemory& memory = memory_of(array);
    if (!memory.held) memory.start_from_home();
    memory.bring_to_host({0, array.bytes()}, [] { return false; });
  }
  return {array.item(0), array.bytes()};
}

void fill_outside(std::span<std::byte> bytes, Range kept) {
  std::ranges::fill(bytes.first(kept.begin), untouched);
  std::ranges::fill(bytes.subspan(kept.end), untouched);
}

void report_stray(const Watched& watched, std::span<const std::byte> after, const DeviceBody& body,
                  std::size_t argument, const std::string& side, Range items,
                  std::vector<Mismatch>& found) {
  for (const Range part :
       {Range{0, watched.allowed.begin}, Range{watched.allowed.end, after.size()}}) {
    const std::span seen = after.subspan(part.begin, part.size());
    const auto differs =
        std::ranges::mismatch(seen, std::span(watched.before).subspan(part.begin)).in1;
    if (differs == seen.end()) continue;
    const ArrayState& array = *body.arguments[argument].state();
    const std::size_t at = watched.start + part.begin + (differs - seen.begin());
    const std::size_t item = at / array.item_bytes();
    const std::size_t element = at % array.item_bytes() / array.element_bytes();
    found.push_back(
        {side, argument, item, element,
         fmt::format("argument {}, item {}, element {}: {} writes it, outside the slice "
                     "of items {} to {}",
                     argument, item, element, side, items.begin, items.end - 1)});
    return;
  }
}

Watched device_copy(ArrayState& array, const DeviceBody& body, Range items) {
  // A launch may have a work-group of work-items too many.
  constexpr std::size_t margin_items = 1024;
  Watched watched;
  if (array.role() == Role::partial) {
    watched.before.resize(array.bytes());
    repeat(array.identity(), 0, watched.before);
    watched.allowed = {0, array.bytes()};
    return watched;
  }
  const std::span all = on_host(array);
  const Range given = body.whole_arrays ? Range{0, all.size()} : array.bytes_for(items);
  watched.start = given.begin;
  watched.before.assign(all.begin() + given.begin, all.begin() + given.end);
  if (!array.per_item()) return watched;
  watched.before.resize(given.size() + std::min(widest_margin, margin_items * array.item_bytes()),
                        untouched);
  if (!array.written()) return watched;
  if (body.group[0] > 0) items.end = round_up(items.end, body.group[body.width > 0 ? 1 : 0]);
  const Range slice = array.bytes_for(items);
  watched.allowed = {slice.begin - given.begin, slice.end - given.begin};
  if (array.role() == Role::output) fill_outside(watched.before, watched.allowed);
  return watched;
}

/// Returns what the launch leaves in each copy, or nothing.
std::vector<Bytes> launch_on_copies(const std::shared_ptr<Binding>& binding, Session& session,
                                    Range items, const std::vector<Watched>& copies) {
  const DeviceBody& body = *binding->body;
  std::size_t room = session.room_beside(body.arguments);
  std::vector<Buffer> owned;
  std::vector<cl_mem> buffers;
  std::vector<Bytes> contents;
  bool has_partials = false;
  for (const Watched& copy : copies) {
    const Role role = body.arguments[contents.size()].state()->role();
    has_partials |= role == Role::partial;
    Bytes& bytes = contents.emplace_back(copy.before);
    buffers.push_back(nullptr);
    if (role == Role::scalar) continue;
    if (bytes.empty()) bytes.resize(1);
    if (bytes.size() > std::min(room, session.device().info.largest_buffer)) return {};
    room -= bytes.size();
    owned.push_back(create<Buffer>("allocating memory", clCreateBuffer, session.context(),
                                   CL_MEM_COPY_HOST_PTR, bytes.size(), bytes.data()));
    buffers.back() = owned.back().get();
  }
  const Launcher launcher(binding, session, items, buffers, contents);
  launcher.allow_building();
  launcher.launch();
  if (binding->tuning.conclude && has_partials)
    binding->tuning.conclude(Launcher(binding, session, {}, buffers, contents));
  for (std::size_t i = 0; i < copies.size(); ++i) {
    if (buffers[i] != nullptr) launcher.read(buffers[i], contents[i]);
    contents[i].resize(copies[i].before.size());
  }
  return contents;
}

}  // namespace

std::vector<Mismatch> strays_of_cpu(const DeviceBody& body, Range items,
                                    const std::function<void()>& run) {
  std::map<std::size_t, std::pair<Watched, Bytes>> arrays;
  for (std::size_t i = 0; i < body.arguments.size(); ++i) {
    const ArrayState& array = *body.arguments[i].state();
    if (array.role() == Role::partial || array.role() == Role::scalar) continue;
    const Range slice = array.per_item() ? array.bytes_for(items) : Range();
    const std::size_t start = slice.begin - std::min(slice.begin, widest_margin);
    const std::span near(array.item(0) + start,
                         std::min(array.bytes(), slice.end + widest_margin) - start);
    const Range allowed = array.written() ? Range{slice.begin - start, slice.end - start} : Range();
    Bytes original(near.begin(), near.end());
    if (array.role() == Role::output) fill_outside(near, allowed);
    arrays[i] = std::pair(Watched{start, {near.begin(), near.end()}, allowed}, std::move(original));
  }
  std::exception_ptr failure;
  try {
    run();
  } catch (...) {
    failure = std::current_exception();
  }
  std::vector<Mismatch> found;
  for (auto& [i, array] : arrays) {
    auto& [watched, original] = array;
    const std::span now(body.arguments[i].state()->item(0) + watched.start, original.size());
    report_stray(watched, now, body, i, "the CPU", items, found);
    const Range kept = watched.allowed;
    std::ranges::copy(now.subspan(kept.begin, kept.size()), original.data() + kept.begin);
    // An input may be in memory that cannot be written.
    if (!std::ranges::equal(original, now)) std::ranges::copy(original, now.begin());
  }
  if (failure) std::rethrow_exception(failure);
  return found;
}

std::vector<Mismatch> strays_of_device(const std::shared_ptr<Binding>& binding, Range items,
                                       RuntimeState& runtime) {
  const DeviceBody& body = *binding->body;
  std::size_t bytes = 0;
  for (const Array& argument : body.arguments)
    bytes += body.whole_arrays ? argument.state()->bytes() : 0;
  if (3 * bytes > runtime.budget.room()) return {};
  const auto copies = std::make_shared<std::vector<Watched>>();
  for (const Array& argument : body.arguments)
    copies->push_back(device_copy(*argument.state(), body, items));
  const auto after = std::make_shared<std::vector<Bytes>>();
  const bool ran = visit_binding(binding, runtime, [=](const auto& alive, Session& session) {
    *after = launch_on_copies(alive, session, items, *copies);
  });
  std::vector<Mismatch> found;
  for (std::size_t i = 0; ran && i < after->size(); ++i)
    report_stray((*copies)[i], (*after)[i], body, i, binding->device->info().name, items, found);
  return found;
}

}  // namespace coexec::detail
