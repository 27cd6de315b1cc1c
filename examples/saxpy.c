/* y = 2x + y, from C. Its one argument is the runtime's options, such as "split=50". */
#include <stdio.h>

#include <coexec/coexec.h>

enum { COUNT = 1000000 };
static float x[COUNT], y[COUNT];

static const char* source =
    "kernel void saxpy(global const float* x, global float* y) {"
    "  y[get_global_id(0)] += 2 * x[get_global_id(0)];"
    "}";

static int saxpy(void* user, size_t begin, size_t end, unsigned worker, int cold) {
  (void)user, (void)worker, (void)cold;
  for (size_t i = begin; i < end; ++i) y[i] += 2 * x[i];
  return 0;
}

int main(int argc, char** argv) {
  for (size_t i = 0; i < COUNT; ++i) x[i] = y[i] = (float)i;
  char options[100];
  snprintf(options, sizeof options, "device=0 wait_for_devices=1 %s", argc > 1 ? argv[1] : "");

  coexec_runtime* runtime = NULL;
  coexec_array* arrays[2] = {NULL, NULL};
  coexec_body* body = NULL;
  coexec_loop* loop = NULL;
  int failed = coexec_runtime_create(NULL, options, &runtime) ||
               coexec_array_create(COEXEC_INPUT, x, COUNT, COEXEC_FLOAT, 1, 0, &arrays[0]) ||
               coexec_array_create(COEXEC_INOUT, y, COUNT, COEXEC_FLOAT, 1, 0, &arrays[1]) ||
               coexec_body_source(source, "saxpy", 1, arrays, 2, &body) ||
               coexec_loop_create(runtime, COUNT, 1, saxpy, NULL, body, &loop) ||
               coexec_loop_check(loop, 0) || coexec_loop_run(loop);
  if (failed) {
    fprintf(stderr, "%s\n", coexec_last_error());
  } else {
    printf("The device did %.0f%%\n", coexec_loop_device_share(loop));
  }
  coexec_loop_release(loop);
  coexec_body_release(body);
  coexec_array_release(arrays[0]);
  coexec_array_release(arrays[1]);
  coexec_runtime_release(runtime);

  for (size_t i = 0; i < COUNT; ++i) failed |= y[i] != 3 * x[i];
  return failed;
}
