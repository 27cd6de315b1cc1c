// The C API, for loops of two bodies.
#include <coexec/coexec.h>

#include <map>
#include <sstream>

#include "runtime/c/boundary.hpp"
#include "runtime/loop/loop_state.hpp"

using namespace coexec;
using namespace coexec::boundary;

namespace {

/// While a device body's callback runs.
thread_local const Launch* current_launch = nullptr;

/// A call of a CPU body. A partial that it asks for becomes its loop's.
struct BodyCall {
  explicit BodyCall(detail::LoopState& loop) : loop(loop), outer(std::exchange(current, this)) {}
  BodyCall(const BodyCall&) = delete;
  BodyCall& operator=(const BodyCall&) = delete;
  ~BodyCall() { current = outer; }

  static void use(const std::shared_ptr<detail::ArrayState>& partial) {
    if (current == nullptr || std::ranges::count(current->used, partial.get()) > 0) return;
    current->loop.adopt(partial);
    current->used.push_back(partial.get());
  }

  static inline thread_local BodyCall* current = nullptr;
  detail::LoopState& loop;
  BodyCall* outer;
  std::vector<const detail::ArrayState*> used;
};

/// A loop that names no arrays may be using any cache, so a change to any makes it cold.
std::atomic<std::size_t> cache_changes = 0;

/// Stands for those caches. It has no memory.
Array unnamed_caches(std::size_t items) {
  return Array(detail::make_array({.role = detail::Role::cache,
                                   .elements = items,
                                   .element_bytes = 1,
                                   .owner = std::make_shared<char>()},
                                  0));
}

Options parse_options(const char* text) {
  Options options;
  std::istringstream words(text != nullptr ? text : "");
  for (std::string word; words >> word;) {
    const std::string key = word.substr(0, word.find('='));
    const std::string value = word.substr(std::min(word.size(), key.size() + 1));
    const auto read = [&](auto& target) {
      std::istringstream stream(value);
      return !value.starts_with('-') && stream >> target && stream.eof();
    };
    static const std::map<std::string, MemoryKind> kinds{{"auto", MemoryKind::automatic},
                                                         {"svm", MemoryKind::svm},
                                                         {"mapped", MemoryKind::mapped},
                                                         {"copy", MemoryKind::copy}};
    if (key == "memory" && kinds.contains(value)) {
      options.memory = kinds.at(value);
    } else if (key == "split" && (value == "auto" || value == "queue")) {
      options.split = value == "auto" ? Split::automatic() : Split::queue();
    } else if (double share = 0; key == "split" && read(share)) {
      options.split = Split::fixed(share);
    } else if (!((key == "device" && read(options.device)) ||
                 (key == "cpu_driver" && read(options.cpu_driver)) ||
                 (key == "threads" && read(options.threads)) ||
                 (key == "chunk" && read(options.chunk)) ||
                 (key == "device_memory" && read(options.device_memory)) ||
                 (key == "host_memory" && read(options.host_memory)) ||
                 (key == "verbosity" && read(options.verbosity)) ||
                 (key == "patience" && read(options.patience)) ||
                 (key == "wait_for_devices" && read(options.wait_for_devices)))) {
      throw Error("the option \"" + word + "\" has an unknown name or a bad value");
    }
  }
  return options;
}

detail::ArraySpec spec_of(int role, int type, std::size_t per_item, std::size_t halo) {
  if (role < COEXEC_INPUT || role > COEXEC_CACHE) throw Error("the role is unknown");
  if (type <= 0 && type != COEXEC_FLOAT && type != COEXEC_DOUBLE)
    throw Error("the type is unknown");
  if (halo > 0 && role != COEXEC_INPUT) throw Error("only an input has a halo");
  return {.role = static_cast<detail::Role>(role),
          .element_bytes = static_cast<std::size_t>(std::abs(type)),
          .per_item = role == COEXEC_BROADCAST ? 1 : per_item,
          .halo = halo,
          .real = type < 0};
}

coexec_status mirror_of(const coexec_runtime* runtime, const detail::MirrorSpec& spec,
                        coexec_mirror** mirror) {
  return make(mirror, [&] {
    return detail::MirrorBase(detail::RuntimeState::of(given(runtime)->runtime), spec);
  });
}

DeviceBody with_arguments(DeviceBody body, coexec_array* const* arguments, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) body.arguments.push_back(*given(given(arguments)[i]));
  return body;
}

/// For a pass that is about to start.
detail::LoopBase& up_to_date(coexec_loop* loop) {
  const std::size_t changes = cache_changes;
  if (std::exchange(given(loop)->changes_seen, changes) != changes && loop->unnamed)
    loop->unnamed->changed();
  return *loop->loop;
}

}  // namespace

const char* coexec_last_error() { return last_error.c_str(); }

coexec_status coexec_runtime_create(_cl_command_queue* queue, const char* options,
                                    coexec_runtime** runtime) {
  return make(runtime, [&] {
    const auto log = std::make_shared<std::function<void(const char*)>>();
    Options parsed = parse_options(options);
    parsed.log = [log](Severity /*severity*/, std::string_view message) {
      if (*log) (*log)(std::string(message).c_str());
    };
    return coexec_runtime{log, queue != nullptr ? Runtime(queue, parsed) : Runtime(parsed)};
  });
}

void coexec_runtime_set_log(coexec_runtime* runtime, void (*log)(void*, const char*), void* user) {
  *runtime->log = nullptr;
  if (log != nullptr) *runtime->log = [=](const char* message) { log(user, message); };
}

unsigned coexec_runtime_workers(const coexec_runtime* runtime) {
  return runtime->runtime.workers();
}
void coexec_runtime_cancel(const coexec_runtime* runtime) { runtime->runtime.cancel(); }
void coexec_runtime_release(coexec_runtime* runtime) { delete runtime; }

coexec_status coexec_array_create(coexec_role role, const void* data, size_t count, int type,
                                  size_t per_item, size_t halo, coexec_array** array) {
  return make(array, [&] {
    detail::ArraySpec spec = spec_of(role, type, per_item, halo);
    spec.data = const_cast<void*>(data);
    spec.elements = count;
    return Array(make_array(std::move(spec), 0));
  });
}

coexec_status coexec_partial_create(const coexec_runtime* runtime, size_t count, int type,
                                    const void* identity, void (*merge)(void*, const void*, size_t),
                                    coexec_array** array) {
  return make(array, [&] {
    detail::ArraySpec spec = spec_of(COEXEC_BROADCAST, type, 1, 0);
    spec.role = detail::Role::partial;
    spec.elements = count;
    spec.identity = given(identity);
    spec.merge = given(merge);
    return Array(make_array(std::move(spec), given(runtime)->runtime.workers()));
  });
}

coexec_status coexec_scalar_create(const void* value, size_t bytes, coexec_array** array) {
  return make(array, [&] {
    const auto state = detail::make_array({.role = detail::Role::scalar,
                                           .elements = bytes > 0 ? 1U : 0U,
                                           .element_bytes = std::max<size_t>(1, bytes)},
                                          0);
    if (bytes > 0) std::memcpy(state->item(0), given(value), bytes);
    return Array(state);
  });
}

void* coexec_array_data(const coexec_array* array) {
  detail::ArrayState& state = *array->state();
  return state.role() == detail::Role::partial ? coexec_partial_local(array, state.workers())
                                               : state.item(0);
}

void* coexec_partial_local(const coexec_array* partial, unsigned worker) {
  void* data = nullptr;
  guarded([&] {
    const std::shared_ptr<detail::ArrayState>& state = given(partial)->state();
    if (state->role() == detail::Role::partial && worker < state->workers()) BodyCall::use(state);
    data = state->accumulator(worker).data();
  });
  return data;
}

void coexec_array_changed(const coexec_array* array) {
  array->changed();
  if (array->state()->role() == detail::Role::cache) ++cache_changes;
}

void coexec_array_release(coexec_array* array) { delete array; }

coexec_status coexec_mirror_host(const coexec_runtime* runtime, void* data, size_t bytes,
                                 coexec_mirror** mirror) {
  return mirror_of(runtime, {.host = data, .bytes = bytes}, mirror);
}

coexec_status coexec_mirror_buffer(const coexec_runtime* runtime, _cl_mem* buffer, size_t offset,
                                   size_t bytes, coexec_mirror** mirror) {
  return mirror_of(runtime, {.buffer = buffer, .offset = offset, .bytes = bytes}, mirror);
}

coexec_status coexec_mirror_svm(const coexec_runtime* runtime, void* pointer, size_t bytes,
                                coexec_mirror** mirror) {
  return mirror_of(runtime, {.svm = pointer, .bytes = bytes}, mirror);
}

coexec_status coexec_mirror_array(const coexec_mirror* mirror, coexec_role role, int type,
                                  size_t per_item, size_t halo, coexec_array** array) {
  return make(array, [&] {
    if (role == COEXEC_CACHE) throw Error("a mirror cannot be a cache");
    return given(mirror)->as(spec_of(role, type, per_item, halo));
  });
}

coexec_status coexec_mirror_swap(const coexec_mirror* a, const coexec_mirror* b) {
  return guarded([&] { given(a)->exchange(*given(b)); });
}

coexec_status coexec_mirror_hold(const coexec_mirror* mirror, int held) {
  return guarded([&] { held != 0 ? given(mirror)->hold() : given(mirror)->release(); });
}

void coexec_mirror_release(coexec_mirror* mirror) {
  if (mirror != nullptr) detail::BoundMirror::of(mirror->state()).release_when_idle();
  delete mirror;
}

coexec_status coexec_body_source(const char* source, const char* name, int whole,
                                 coexec_array* const* arguments, size_t count, coexec_body** body) {
  return make(body, [&] {
    return with_arguments(
        {.source = given(source), .name = given(name), .whole_arrays = whole != 0}, arguments,
        count);
  });
}

coexec_status coexec_body_kernel(_cl_kernel* kernel, coexec_array* const* arguments, size_t count,
                                 coexec_body** body) {
  return make(
      body, [&] { return with_arguments(Runtime::whole_kernel(given(kernel)), arguments, count); });
}

coexec_status coexec_body_callback(coexec_enqueue enqueue, void* user, int whole,
                                   coexec_array* const* arguments, size_t count,
                                   coexec_body** body) {
  return make(body, [&] {
    const auto call = [enqueue = given(enqueue), user](const Launch& launch) -> _cl_event* {
      current_launch = &launch;
      const int status =
          enqueue(user, launch.items.begin, launch.items.end, launch.queue, launch.buffers.data());
      current_launch = nullptr;
      if (status != 0) throw Error("it has a callback that returned " + std::to_string(status));
      return nullptr;
    };
    return with_arguments({.enqueue = call, .whole_arrays = whole != 0}, arguments, count);
  });
}

coexec_status coexec_callback_watch(_cl_event* event) {
  return guarded([&] {
    if (current_launch == nullptr) throw Error("only a device body's callback can watch an event");
    current_launch->watch(given(event));
  });
}

void coexec_body_shape(coexec_body* body, size_t columns, size_t group_x, size_t group_y) {
  body->width = columns;
  body->group = {group_x, std::max<size_t>(1, group_y)};
}

void coexec_body_release(coexec_body* body) { delete body; }

coexec_status coexec_loop_create(const coexec_runtime* runtime, size_t items, size_t grain,
                                 coexec_cpu_body cpu, void* user, const coexec_body* body,
                                 coexec_loop** loop) {
  return guarded([&] {
    *given(loop) = nullptr;
    auto made = std::make_unique<coexec_loop>();
    coexec_loop* self = made.get();
    const auto run = [self, cpu = given(cpu), user](const Chunk& chunk) {
      const BodyCall call(static_cast<detail::LoopState&>(*self->loop));
      const int status = cpu(user, chunk.begin, chunk.end, chunk.worker, chunk.cold ? 1 : 0);
      if (status != 0)
        throw Failure(COEXEC_BODY_FAILED, "the CPU body returned " + std::to_string(status));
    };
    const auto begin = [self, user](bool cold) {
      if (self->begin != nullptr) self->begin(user, cold ? 1 : 0);
    };
    if (body == nullptr) self->unnamed = unnamed_caches(items);
    self->make = [=, state = detail::RuntimeState::of(given(runtime)->runtime),
                  device = body != nullptr ? DeviceBody(*body)
                                           : DeviceBody()](std::vector<Array> arrays) {
      return std::make_shared<detail::LoopState>(
          state, items, run, device,
          LoopOptions{.grain = grain, .arrays = std::move(arrays), .begin = begin});
    };
    self->loop = self->make(self->unnamed ? std::vector{*self->unnamed} : std::vector<Array>());
    *loop = made.release();
  });
}

coexec_status coexec_loop_use(coexec_loop* loop, coexec_array* const* arrays, size_t count) {
  return guarded([&] {
    if (!given(loop)->make) throw Error("a shared kernel has no CPU body to use arrays");
    loop->loop->wait();
    loop->loop = loop->make(with_arguments({}, arrays, count).arguments);
    loop->unnamed.reset();
  });
}

void coexec_loop_on_begin(coexec_loop* loop, void (*begin)(void*, int)) { loop->begin = begin; }

coexec_status coexec_loop_run(coexec_loop* loop) {
  return coexec_loop_run_range(loop, 0, loop != nullptr ? loop->loop->items() : 0);
}

coexec_status coexec_loop_run_range(coexec_loop* loop, size_t begin, size_t end) {
  return guarded([&] { loop->last = up_to_date(loop).run({begin, end}); });
}

coexec_status coexec_loop_enqueue(coexec_loop* loop, _cl_event* const* after, size_t count,
                                  _cl_event** done) {
  return guarded([&] {
    detail::Event event(up_to_date(loop).enqueue({count > 0 ? given(after) : after, count}));
    if (done != nullptr) *done = event.release();
  });
}

coexec_status coexec_loop_wait(coexec_loop* loop) {
  return guarded([&] { loop->last = given(loop)->loop->wait(); });
}

coexec_status coexec_loop_check(coexec_loop* loop, double tolerance) {
  return guarded([&] {
    constexpr std::size_t checked_chunks = 8;
    std::string lines;
    for (const Mismatch& mismatch : given(loop)->loop->check_bodies(tolerance, checked_chunks))
      lines += (lines.empty() ? "" : "\n") + mismatch.message;
    if (!lines.empty()) throw Failure(COEXEC_MISMATCH, lines);
  });
}

double coexec_loop_seconds(const coexec_loop* loop) { return loop->last.seconds; }
double coexec_loop_device_share(const coexec_loop* loop) { return loop->last.device_share; }
void coexec_loop_release(coexec_loop* loop) { delete loop; }
