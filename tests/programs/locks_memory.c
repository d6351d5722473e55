// Locks all its memory as a control loop does, and then starts threads and allocates.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "burn.h"

enum { kThreads = 8, kMiB = 1 << 20 };

static pthread_barrier_t g_started;

static NOINLINE void* work(void* unused) {
  pthread_barrier_wait(&g_started);
  burn(0.03);
  return unused;
}

static char* map(size_t size, int protection) {
  return mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

// Locked pages cannot be given up.
static int is_locked(char* memory) { return madvise(memory, kMiB, MADV_DONTNEED) != 0; }

int main(void) {
  char* large = map(64 * kMiB, PROT_NONE);
  printf("too large %d\n", mlockall(MCL_CURRENT));
  munmap(large, 64 * kMiB);

  char* before = map(kMiB, PROT_READ | PROT_WRITE);
  printf("mlockall %d\n", mlockall(MCL_CURRENT | MCL_FUTURE));
  pthread_attr_t attributes;
  pthread_t threads[kThreads];
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kMiB / 16);
  pthread_barrier_init(&g_started, NULL, kThreads + 1);
  for (int i = 0; i < kThreads; ++i) {
    if (pthread_create(&threads[i], &attributes, work, NULL) != 0) return 1;
  }
  char* after = map(3 * kMiB, PROT_READ | PROT_WRITE);
  if (after == MAP_FAILED) return 1;
  printf("locked %d %d\n", is_locked(before), is_locked(after));
  pthread_barrier_wait(&g_started);
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  return 0;
}
