// Spends equal CPU time in one long-lived thread and in many threads or processes that each live
// for a fraction of a sampling period.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static const int kCount = 1000;
static const double kSeconds = 0.002;
static const int kDelaySpanUs = 4000;

// A busy scheduler starts new tasks at a tick, and a life this short would then never see one.
static useconds_t g_delay_us;

static NOINLINE void* brief_work(void* unused) {
  usleep(g_delay_us);
  burn(kSeconds);
  return unused;
}

static NOINLINE void* longer_work(void* unused) {
  burn(0.02);
  return unused;
}

static NOINLINE void lasting_work(void) { burn(kSeconds); }

// Each fork may come while a new thread is setting up its sampling.
static void fork_among_threads(void) {
  int hold[2];
  if (pipe(hold) != 0) return;
  for (int i = 0; i < 100; ++i) {
    pthread_t threads[3];
    for (int k = 0; k < 3; ++k) pthread_create(&threads[k], NULL, longer_work, NULL);
    if (fork() == 0) _exit(close(hold[1]) + (int)read(hold[0], hold, 1));
    for (int k = 0; k < 3; ++k) pthread_join(threads[k], NULL);
  }
}

int main(int argc, char** argv) {
  if (argc > 1 && is(argv[1], "both")) {
    fork_among_threads();
    return 0;
  }
  for (int i = 0; i < kCount; ++i) {
    pthread_t thread;
    g_delay_us = (useconds_t)(i * 1531 % kDelaySpanUs);
    if (argc > 1 && is(argv[1], "threads")) {
      pthread_create(&thread, NULL, brief_work, NULL);
      lasting_work();
      pthread_join(thread, NULL);
    } else if (fork() == 0) {
      _exit(brief_work(NULL) != NULL);
    } else {
      lasting_work();
      wait(NULL);
    }
  }
  return 0;
}
