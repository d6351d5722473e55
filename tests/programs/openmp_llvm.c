// Parallel regions as Clang compiles them, written out so that any compiler builds this.
#include <dlfcn.h>

#include "burn.h"

struct Location {
  int reserved, flags, reserved_too[2];
  const char* source;
};

void __kmpc_fork_call(struct Location* location, int count, void* function, ...);
int omp_get_thread_num(void);
void omp_set_num_threads(int count);

static struct Location here = {.flags = 2, .source = ";unknown;unknown;0;0;;"};

NOINLINE void worker_words(void) { burn(0.1); }

static int watched;

static void note_caller(void) {
  Dl_info caller;
  if (omp_get_thread_num() != 0 || dladdr(__builtin_return_address(0), &caller) == 0) return;
  watched = strstr(caller.dli_fname, "sprof-agent") != NULL;
}

int is_watched(void) {
  omp_set_num_threads(2);
  burn(0.005);
  __kmpc_fork_call(&here, 0, note_caller);
  return watched;
}

static void join_digits(int* global_id, int* bound_id, long* result, long a, long b, long c, long d,
                        long e, long f, long g, long h) {
  (void)global_id;
  if (*bound_id == 0) return;
  worker_words();
  const long digits[] = {a, b, c, d, e, f, g, h};
  for (int i = 0; i < 8; ++i) *result = *result * 10 + digits[i];
  if ((long)__builtin_frame_address(0) % 16 != 0) *result = -1;
}

NOINLINE long open_words(void) {
  long result = 0;
  omp_set_num_threads(2);
  __kmpc_fork_call(&here, 9, join_digits, &result, 1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L);
  return result;
}
