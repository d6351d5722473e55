// Parallel regions as GCC compiles them. Only threads other than the owner run worker_*.
#include <dlfcn.h>
#include <omp.h>

#include "burn.h"

static const double kShare = 0.1;

NOINLINE void worker_plain(void) { burn(kShare); }
NOINLINE void worker_loop(void) { burn(kShare); }
NOINLINE void worker_section(void) { burn(kShare); }
NOINLINE void worker_started(void) { burn(kShare); }
NOINLINE void worker_nested(void) { burn(kShare); }

// sprof notices a library within some samples of its loading.
static int is_called_by_sprof(const void* return_address) {
  Dl_info caller;
  return dladdr(return_address, &caller) != 0 && strstr(caller.dli_fname, "sprof-agent") != NULL;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define NOTE_CALLER(count) \
  _Pragma("omp atomic") count += is_called_by_sprof(__builtin_return_address(0))
// NOLINTEND(bugprone-macro-parentheses)

// As GCC before 4.9 opened a region.
void GOMP_parallel_start(void (*function)(void*), void* data, unsigned thread_count);
void GOMP_parallel_end(void);

INLINE void run_started(void (*function)(void*), void* data) {
  GOMP_parallel_start(function, data, 2);
  function(data);
  GOMP_parallel_end();
}

static void note_caller(void* count) { NOTE_CALLER(*(int*)count); }

int is_watched(void) {
  int plain = 0, loop = 0, sections = 0, started = 0;
  burn(0.005);
#pragma omp parallel num_threads(2)
  NOTE_CALLER(plain);
#pragma omp parallel for num_threads(2) schedule(dynamic)
  for (int i = 0; i < 2; ++i) NOTE_CALLER(loop);
#pragma omp parallel sections num_threads(2)
  { NOTE_CALLER(sections); }
  run_started(note_caller, &started);
  return plain && loop && sections && started;
}

// The owner runs `callback` until the worker is done.
NOINLINE void open_plain(void (*callback)(void)) {
  int done = 0;
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() != 0) {
    worker_plain();
    __atomic_store_n(&done, 1, __ATOMIC_RELEASE);
  } else {
    while (callback != NULL && !__atomic_load_n(&done, __ATOMIC_ACQUIRE)) callback();
  }
}

// Each thread gets one of two pieces, as neither goes on before both are taken.
static void meet(int* arrived) {
  __atomic_fetch_add(arrived, 1, __ATOMIC_ACQ_REL);
  while (__atomic_load_n(arrived, __ATOMIC_ACQUIRE) % 2 != 0) count_to(1000);
}

NOINLINE long open_loop(void) {
  long sum = 0;
  int arrived = 0;
#pragma omp parallel for num_threads(2) schedule(dynamic, 2)
  for (long i = 100; i < 128; i += 7) {
    if (i % 14 == 2) meet(&arrived);
    if (i % 14 == 2 && omp_get_thread_num() != 0) worker_loop();
#pragma omp atomic
    sum += i;
  }
  return sum;
}

static void section(int* arrived) {
  meet(arrived);
  if (omp_get_thread_num() != 0) worker_section();
}

NOINLINE void open_sections(void) {
  int arrived = 0;
#pragma omp parallel sections num_threads(2)
  {
    section(&arrived);
#pragma omp section
    section(&arrived);
  }
}

NOINLINE void open_inner(void) {
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() != 0) worker_nested();
}

NOINLINE void open_outer(void) {
  omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() != 0) open_inner();
}

static void count_inner(void* count) { __atomic_fetch_add((int*)count, 1, __ATOMIC_RELAXED); }

// The owner opens another region while the worker has yet to begin, or is in, its share.
NOINLINE static void started_share(void* count) {
  if (omp_get_thread_num() != 0) worker_started();
  if (omp_get_thread_num() == 0) run_started(count_inner, count);
}

NOINLINE int open_started(void) {
  int count = 0;
  omp_set_max_active_levels(2);
  run_started(started_share, &count);
  return count;
}

// Short regions, which leave the worker mostly waiting for the next.
NOINLINE void open_many(void) {
  for (const double end = cpu_seconds() + 3 * kShare; cpu_seconds() < end;) {
    count_to(20000);
#pragma omp parallel num_threads(2)
    count_to(1);
  }
}

int main(void) {
  while (!is_watched()) {
  }
  open_plain(NULL);
}
