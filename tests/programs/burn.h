#pragma once

#include <string.h>
#include <time.h>

#define NOINLINE __attribute__((noinline, used))
#define INLINE static inline __attribute__((always_inline))

INLINE double cpu_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

INLINE void count_to(long limit) {
  for (long i = 0; i < limit; ++i) __asm__ volatile("");
}

// Uses CPU time in the calling function's own frame.
INLINE void burn(double seconds) {
  const double end = cpu_seconds() + seconds;
  while (cpu_seconds() < end) count_to(200000);
}

INLINE int is(const char* text, const char* wanted) { return strcmp(text, wanted) == 0; }
