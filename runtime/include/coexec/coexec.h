/* The runtime, for C. docs/embedding.md explains it, and runtime.hpp has the details of each call.
 *
 * A call that can fail returns a status, and coexec_last_error() then says why. Handles may be
 * released in any order: a loop keeps what it uses. */
#ifndef COEXEC_H
#define COEXEC_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* OpenCL's handles point at these. Declaring them leaves the header version to the caller. */
struct _cl_command_queue;
struct _cl_event;
struct _cl_kernel;
struct _cl_mem;

typedef struct coexec_runtime coexec_runtime;
typedef struct coexec_array coexec_array;
typedef struct coexec_mirror coexec_mirror;
typedef struct coexec_body coexec_body;
typedef struct coexec_loop coexec_loop;

typedef enum {
  COEXEC_OK,
  COEXEC_ERROR,
  COEXEC_NO_MEMORY,
  COEXEC_CANCELLED,
  COEXEC_BODY_FAILED,
  COEXEC_MISMATCH
} coexec_status;
typedef enum {
  COEXEC_INPUT,
  COEXEC_BROADCAST,
  COEXEC_OUTPUT,
  COEXEC_INOUT,
  COEXEC_CACHE
} coexec_role;
/* The type of elements: a size in bytes, or one of these, which coexec_loop_check can tell apart.
 */
enum { COEXEC_FLOAT = -4, COEXEC_DOUBLE = -8 };

/* Of this thread's last failed call. It is valid until the next. */
const char* coexec_last_error(void);

/* Both `queue` and `options` may be null. Options are words such as "split=auto device=0": split,
 * device, cpu_driver, threads, chunk, memory, device_memory, host_memory, patience,
 * wait_for_devices and verbosity. */
coexec_status coexec_runtime_create(struct _cl_command_queue* queue, const char* options,
                                    coexec_runtime** runtime);
/* Warnings go to `log`. Without one the library is silent. */
void coexec_runtime_set_log(coexec_runtime* runtime, void (*log)(void* user, const char* message),
                            void* user);
unsigned coexec_runtime_workers(const coexec_runtime* runtime);
/* Safe in a signal handler. */
void coexec_runtime_cancel(const coexec_runtime* runtime);
void coexec_runtime_release(coexec_runtime* runtime);

/* One of a shared kernel's arguments. Make it with one of the macros that follow. */
typedef struct {
  int kind;
  const void* pointer;
  size_t bytes;
} coexec_argument;
/* clang-format off */
#define COEXEC_VALUE(variable) {0, &(variable), sizeof(variable)}
#define COEXEC_BUFFER(buffer) {1, (buffer), 0}
/* With 0 bytes, the driver is asked for the allocation's size. */
#define COEXEC_SVM(pointer, bytes) {2, (pointer), (bytes)}
#define COEXEC_LOCAL(bytes) {3, NULL, (bytes)}
/* A scalar, or a role of a mirror. */
#define COEXEC_ARRAY(array) {4, (array), 0}
/* clang-format on */

/* Runtime::share. The sizes are as for clEnqueueNDRangeKernel, and `local` may be null. If `loop`
 * is null, it runs one pass at once. */
coexec_status coexec_share(const coexec_runtime* runtime, struct _cl_kernel* kernel,
                           unsigned dimensions, const size_t* global, const size_t* local,
                           const coexec_argument* arguments, size_t count, coexec_loop** loop);
coexec_status coexec_loop_set_argument(coexec_loop* loop, size_t index,
                                       const coexec_argument* argument);

/* Over `count` elements of host memory. For a cache, `data` is null. */
coexec_status coexec_array_create(coexec_role role, const void* data, size_t count, int type,
                                  size_t per_item, size_t halo, coexec_array** array);
/* `merge` combines `count` elements of `from` into `into`. */
coexec_status coexec_partial_create(const coexec_runtime* runtime, size_t count, int type,
                                    const void* identity,
                                    void (*merge)(void* into, const void* from, size_t count),
                                    coexec_array** array);
/* Change it between passes through coexec_array_data. With no bytes, it leaves an argument of the
 * caller's own kernel as it is. */
coexec_status coexec_scalar_create(const void* value, size_t bytes, coexec_array** array);
/* Where a CPU body finds item 0; a scalar's value; a partial's last result. Null on failure. */
void* coexec_array_data(const coexec_array* array);
/* A worker's accumulator. Null on failure. */
void* coexec_partial_local(const coexec_array* partial, unsigned worker);
void coexec_array_changed(const coexec_array* array);
void coexec_array_release(coexec_array* array);

coexec_status coexec_mirror_host(const coexec_runtime* runtime, void* data, size_t bytes,
                                 coexec_mirror** mirror);
coexec_status coexec_mirror_buffer(const coexec_runtime* runtime, struct _cl_mem* buffer,
                                   size_t offset, size_t bytes, coexec_mirror** mirror);
coexec_status coexec_mirror_svm(const coexec_runtime* runtime, void* pointer, size_t bytes,
                                coexec_mirror** mirror);
coexec_status coexec_mirror_array(const coexec_mirror* mirror, coexec_role role, int type,
                                  size_t per_item, size_t halo, coexec_array** array);
coexec_status coexec_mirror_swap(const coexec_mirror* a, const coexec_mirror* b);
/* Mirror::hold if `held` is not 0, and otherwise Mirror::release. */
coexec_status coexec_mirror_hold(const coexec_mirror* mirror, int held);
/* If it is held, its home is first made complete, so that must still exist. With enqueued passes,
 * that happens as the last of them ends. */
void coexec_mirror_release(coexec_mirror* mirror);

/* A chunk kernel or, if `whole` is not 0, a whole-array kernel. */
coexec_status coexec_body_source(const char* source, const char* name, int whole,
                                 coexec_array* const* arguments, size_t count, coexec_body** body);
coexec_status coexec_body_kernel(struct _cl_kernel* kernel, coexec_array* const* arguments,
                                 size_t count, coexec_body** body);
/* Enqueues the items from `begin` to `end` on `queue`, and returns 0 if it could. */
typedef int (*coexec_enqueue)(void* user, size_t begin, size_t end, struct _cl_command_queue* queue,
                              struct _cl_mem* const* buffers);
coexec_status coexec_body_callback(coexec_enqueue enqueue, void* user, int whole,
                                   coexec_array* const* arguments, size_t count,
                                   coexec_body** body);
/* For such a callback, with the event of each of its commands: Launch::watch. */
coexec_status coexec_callback_watch(struct _cl_event* event);
/* DeviceBody::by_rows and DeviceBody::in_groups. 0 leaves either out. */
void coexec_body_shape(coexec_body* body, size_t columns, size_t group_x, size_t group_y);
void coexec_body_release(coexec_body* body);

/* Runs the items from `begin` to `end`. Anything but 0 stops the pass, with COEXEC_BODY_FAILED. */
typedef int (*coexec_cpu_body)(void* user, size_t begin, size_t end, unsigned worker, int cold);
/* `body` may be null. The loop's arrays are the body's, and any partial that the CPU body asks for.
 * With no body, it is cold at first, and after any cache has changed. */
coexec_status coexec_loop_create(const coexec_runtime* runtime, size_t items, size_t grain,
                                 coexec_cpu_body cpu, void* user, const coexec_body* body,
                                 coexec_loop** loop);
/* Before its first pass, names all the mirrors' arrays, caches and partials that only the CPU body
 * uses. It is needed for a mirror, and for a cache that a loop with a device body uses. */
coexec_status coexec_loop_use(coexec_loop* loop, coexec_array* const* arrays, size_t count);
/* Is told, before any item of a pass runs, whether the caches are cold. It gets the loop's `user`.
 */
void coexec_loop_on_begin(coexec_loop* loop, void (*begin)(void* user, int cold));
coexec_status coexec_loop_run(coexec_loop* loop);
coexec_status coexec_loop_run_range(coexec_loop* loop, size_t begin, size_t end);
coexec_status coexec_loop_enqueue(coexec_loop* loop, struct _cl_event* const* after, size_t count,
                                  struct _cl_event** done);
coexec_status coexec_loop_wait(coexec_loop* loop);
/* COEXEC_MISMATCH if the bodies differ. The last error then has a line for each place. */
coexec_status coexec_loop_check(coexec_loop* loop, double tolerance);
/* Of the last pass that was run or waited for. The share is in percent. */
double coexec_loop_seconds(const coexec_loop* loop);
double coexec_loop_device_share(const coexec_loop* loop);
void coexec_loop_release(coexec_loop* loop);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
