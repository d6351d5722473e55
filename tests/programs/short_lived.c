// Spends equal CPU time in one long-lived thread and in many threads or processes that each live
// for a fraction of a sampling period.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static const int kCount = 1000;
static const double kSeconds = 0.002;

static NOINLINE void* brief_work(void* unused) {
  burn(kSeconds);
  return unused;
}

static NOINLINE void lasting_work(void) { burn(kSeconds); }

int main(int argc, char** argv) {
  for (int i = 0; i < kCount; ++i) {
    pthread_t thread;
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
