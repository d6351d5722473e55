// Makes threads and processes in every way, and in numbers.
// Usage: crowds MODE COUNT
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

enum { kTeamSize = 8 };
typedef void* Task(void*);

static char* g_program;
static long g_count;
static atomic_int g_finished;
static atomic_int g_stop;

static NOINLINE void work(double seconds) { burn(seconds); }

// Lives for many ticks. On a busy machine the timer can miss nearly all of the briefer lives.
static void* latecomer(void* unused) {
  burn(0.3);
  return unused;
}

static void run_thread(Task* task) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, task, NULL) != 0) exit(3);
  pthread_join(thread, NULL);
}

static void run_team(Task* task) {
  pthread_t threads[kTeamSize];
  for (int i = 0; i < kTeamSize; ++i) {
    if (pthread_create(&threads[i], NULL, task, NULL) != 0) exit(3);
  }
  for (int i = 0; i < kTeamSize; ++i) pthread_join(threads[i], NULL);
}

static void collect(pid_t pid, int expected_status) {
  int status = -1;
  g_finished += waitpid(pid, &status, 0) == pid && status == expected_status;
}

static void* brief_thread(void* unused) {
  work(0.0002);
  if (++g_finished % 2 == 0) pthread_exit(NULL);
  return unused;
}

static void* long_thread(void* unused) {
  work(0.04);
  ++g_finished;
  return unused;
}

static void fork_worker(double seconds, int signal) {
  const pid_t pid = fork();
  if (pid == 0) {
    work(seconds);
    _exit(raise(signal));
  }
  collect(pid, signal);
}

static void* fork_often(void* unused) {
  for (long i = 0; i < g_count / kTeamSize; ++i) {
    fork_worker(0.0002, i % 2 == 0 ? 0 : SIGKILL);
    work(0.0002);
  }
  return unused;
}

static void fork_from_many_threads(void) {
  run_team(fork_often);
  run_thread(latecomer);
}

static NOINLINE pid_t start_by_vfork(char** arguments) {
  const pid_t pid = vfork();  // NOLINT(bugprone-unsafe-functions)
  if (pid != 0) return pid;
  execv(arguments[0], arguments);
  _exit(1);
}

static void* spawn_often(void* unused) {
  char* arguments[] = {g_program, "chain", "0", NULL};
  for (long i = 0; i < g_count / kTeamSize; ++i) {
    pid_t pid = 0;
    if (i % 2 == 0) pid = start_by_vfork(arguments);
    if (i % 2 == 1) posix_spawn(&pid, g_program, NULL, NULL, arguments, environ);
    collect(pid, 0);
  }
  return unused;
}

static void* exec_next(void* unused) {
  char count[24];
  work(0.005);
  if (g_count == 0) _exit(0);
  snprintf(count, sizeof(count), "%ld", g_count - 1);
  char* arguments[] = {g_program, "chain", count, NULL};
  if (g_count % 2 == 0) execv(g_program, arguments);
  execl(g_program, g_program, "chain", count, NULL);
  return unused;
}

static void continue_chain(void) {
  if (g_count % 3 == 0) exec_next(NULL);
  run_thread(exec_next);
}

static void* start_threads_until_stopped(void* unused) {
  while (!g_stop) run_team(brief_thread);
  return unused;
}

// Threads start while each fork copies the page tables.
static void fork_when_large(size_t bytes) {
  pthread_t starter;
  char* memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(memory, bytes, MADV_NOHUGEPAGE);
  memset(memory, 1, bytes);
  pthread_create(&starter, NULL, start_threads_until_stopped, NULL);
  for (int i = 0; i < 4; ++i) fork_worker(0.1, 0);
  g_stop = 1;
  pthread_join(starter, NULL);
  g_finished = memory[bytes - 1];
}

static void clone_by_system_call(void) {
  const long pid = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
  if (pid == 0) {
    work(0.4);
    _exit(0);
  }
  work(0.4);
  collect((pid_t)pid, 0);
}

static void* start_threads_then_stop(void* unused) {
  while (g_finished < g_count) run_team(brief_thread);
  run_thread(latecomer);
  g_stop = 1;
  return unused;
}

// No other thread opens a descriptor, so this one may do as it likes with them.
static void reuse_descriptors_while_threads_start(void) {
  pthread_t starter;
  run_team(brief_thread);  // The first pthread_exit opens a library.
  pthread_create(&starter, NULL, start_threads_then_stop, NULL);
  long mishaps = 0;
  for (long round = 0; !g_stop; ++round) {
    int fd = 3;
    if (round % 2 == 0) {
      mishaps += dup2(STDERR_FILENO, fd) != fd;
    } else {
      mishaps += round % 4 == 1 ? close(fd) == 0 : close_range(fd, ~0U, 0) != 0;
      fd = dup(STDERR_FILENO);
    }
    count_to(20000);
    mishaps += close(fd) != 0;
    count_to(20000);
  }
  pthread_join(starter, NULL);
  printf("%ld mishaps\n", mishaps);
}

static void use_every_descriptor(void) {
  struct rlimit limit;
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = 20;
  setrlimit(RLIMIT_NOFILE, &limit);
  while (dup(STDERR_FILENO) >= 0) ++g_finished;
  run_team(long_thread);
  fork_worker(0.3, 0);
}

// Leaves room for the threads' stacks, and little more.
static void use_all_address_space(void) {
  char sizes[32] = "";
  pthread_attr_t attributes;
  pthread_t thread;
  if (read(open("/proc/self/statm", O_RDONLY), sizes, sizeof(sizes) - 1) <= 0) exit(3);
  const rlim_t bytes = strtoul(sizes, NULL, 10) * 4096 + (2 << 20);
  setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes});
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 1 << 20);
  if (pthread_create(&thread, &attributes, long_thread, NULL) == 0) pthread_join(thread, NULL);
  work(0.3);
}

static void* fork_on_small_stack(void* unused) {
  fork_worker(0.0002, 0);
  pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
  g_stop = 1;
  for (;;) count_to(1000);
  return unused;
}

// libc does both with signals of its own.
static void cancel_and_change_ids(void) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 16384);
  for (long i = 0; i < g_count; ++i) {
    pthread_t thread;
    g_stop = 0;
    pthread_create(&thread, &attributes, fork_on_small_stack, NULL);
    if (setuid(getuid()) != 0) exit(3);
    while (!g_stop) usleep(100);
    work(0.002);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
  }
  run_thread(latecomer);
}

static pthread_barrier_t g_all_started;

static void* wait_for_all(void* unused) {
  pthread_barrier_wait(&g_all_started);
  return brief_thread(unused);
}

static void run_all_at_once(void) {
  pthread_t* threads = calloc((size_t)g_count, sizeof(pthread_t));
  pthread_barrier_init(&g_all_started, NULL, (unsigned)g_count + 1);
  for (long i = 0; i < g_count; ++i) {
    if (pthread_create(&threads[i], NULL, wait_for_all, NULL) != 0) exit(3);
  }
  run_thread(latecomer);
  pthread_barrier_wait(&g_all_started);
  for (long i = 0; i < g_count; ++i) pthread_join(threads[i], NULL);
  free(threads);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const char* mode = argv[1];
  g_program = argv[0];
  g_count = strtol(argv[2], NULL, 10);
  if (is(mode, "threads")) start_threads_then_stop(NULL);
  while (is(mode, "team") && g_finished < g_count) run_team(long_thread);
  if (is(mode, "at-once")) run_all_at_once();
  if (is(mode, "cancel")) cancel_and_change_ids();
  if (is(mode, "forks")) fork_from_many_threads();
  if (is(mode, "spawns")) run_team(spawn_often);
  if (is(mode, "chain")) continue_chain();
  if (is(mode, "large-fork")) fork_when_large((size_t)g_count << 20);
  if (is(mode, "raw-clone")) clone_by_system_call();
  if (is(mode, "descriptor-race")) reuse_descriptors_while_threads_start();
  if (is(mode, "no-descriptors")) use_every_descriptor();
  if (is(mode, "no-address-space")) use_all_address_space();
  printf("%d finished\n", g_finished);
  return 0;
}
