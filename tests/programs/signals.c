// Things that a sampling signal could disturb. Each prints what it saw, for comparison with a run
// without sprof.
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

static volatile sig_atomic_t g_received;

static void count_signal(int signal) { g_received += signal != 0; }

static NOINLINE void work(void) { burn(0.3); }

static void waits_without_retrying(void) {
  const int epoll = epoll_create1(0);
  const struct timespec pause = {0, 20000};
  struct epoll_event event;
  int interrupted = 0;
  for (int round = 0; round < 4000; ++round) {
    count_to(50000 + round * 7919L % 400000);
    interrupted += poll(NULL, 0, round % 16 == 0) < 0;
    interrupted += epoll_wait(epoll, &event, 1, round % 16 == 8) < 0;
    interrupted += nanosleep(&pause, NULL) < 0;
  }
  printf("%d interrupted\n", interrupted);
}

// For a recorder that attaches, however long that takes.
static void waits_until_input_ends(void) {
  struct pollfd input = {0, POLLIN, 0};
  while (poll(&input, 1, 0) <= 0) waits_without_retrying();
}

static void handles_then_resets_all(void) {
  struct sigaction before;
  sigaction(SIGURG, NULL, &before);
  for (int number = 1; number < SIGRTMAX; ++number) signal(number, count_signal);
  work();
  raise(SIGURG);
  printf("default %d, received %d, kept %d\n", before.sa_handler == SIG_DFL, g_received,
         signal(SIGURG, SIG_IGN) == count_signal);
  for (int number = 1; number < SIGRTMAX; ++number) signal(number, SIG_DFL);
  work();
}

static void blocks_all(void) {
  sigset_t all;
  sigset_t seen;
  const struct timespec no_wait = {0, 0};
  sigfillset(&all);
  signal(SIGURG, count_signal);
  sigprocmask(SIG_BLOCK, &all, NULL);
  work();
  sigprocmask(SIG_BLOCK, NULL, &seen);
  printf("blocked %d, pending %d\n", sigismember(&seen, SIGURG),
         sigtimedwait(&all, NULL, &no_wait));
  kill(getpid(), SIGURG);
  printf("received %d", g_received);
  sigprocmask(SIG_UNBLOCK, &all, NULL);
  printf(", then %d\n", g_received);
}

static void* on_full_stack(void* unused) {
  volatile char padding[9000];
  for (size_t i = 0; i < sizeof(padding); ++i) padding[i] = 0;
  work();
  return unused;
}

static void has_tiny_stacks(void) {
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 16384);
  cpu_seconds();  // Binding a symbol needs more stack than the thread will have.
  printf("created %d\n", pthread_create(&thread, &attributes, on_full_stack, NULL));
  pthread_join(thread, NULL);

  static char memory[4096];
  const stack_t tiny = {memory, 0, sizeof(memory)};
  stack_t before;
  stack_t after;
  sigaltstack(&tiny, &before);
  work();
  sigaltstack(NULL, &after);
  printf("had %d, has %zu\n", before.ss_flags != SS_DISABLE, after.ss_size);
}

static void closes_descriptors(void) {
  printf("next descriptor %d\n", dup(1));
  for (int fd = 3; fd < 1024; ++fd) close(fd);
  errno = EDOM;
  work();
  printf("errno kept %d\n", errno == EDOM);
}

// As Go starts its threads: blocked through libc, unblocked behind its back.
static void unblocks_by_system_call(void) {
  const unsigned long none = 0;
  sigset_t all;
  sigfillset(&all);
  signal(SIGURG, count_signal);
  sigprocmask(SIG_BLOCK, &all, NULL);
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &none, NULL, sizeof(none));
  kill(getpid(), SIGURG);
  work();
  printf("received %d\n", g_received);
}

static void has_a_guard_page_in_its_stack(void) {
  char area[3 * 4096];
  char* page = area + 4096 - (unsigned long)area % 4096;
  printf("protected %d\n", mprotect(page, 4096, PROT_NONE));
  work();
  mprotect(page, 4096, PROT_READ | PROT_WRITE);
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  if (is(mode, "waits")) waits_without_retrying();
  if (is(mode, "lasting-waits")) waits_until_input_ends();
  if (is(mode, "handlers")) handles_then_resets_all();
  if (is(mode, "blocked")) blocks_all();
  if (is(mode, "tiny-stacks")) has_tiny_stacks();
  if (is(mode, "descriptors")) closes_descriptors();
  if (is(mode, "raw-mask")) unblocks_by_system_call();
  if (is(mode, "guard-page")) has_a_guard_page_in_its_stack();
  return 0;
}
