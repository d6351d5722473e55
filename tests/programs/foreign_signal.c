// Is sent SIGURG by another process while it waits and writes, and prints what each call returned.
// Usage: foreign_signal default|ignored|blocked|with-another|raw-block|shell
#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

enum { kWaitMs = 12, kSize = 1 << 20 };

static const struct timespec kWait = {0, kWaitMs * 1000000L};
static char g_data[kSize];
static sigset_t g_urgent;
static volatile sig_atomic_t g_handled;

static void count_signal(int signal) { g_handled += signal != 0; }

static NOINLINE void work(void) { burn(0.15); }

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static pid_t start_child(void) {
  fflush(stdout);
  const pid_t child = fork();
  if (child == 0) prctl(PR_SET_PDEATHSIG, SIGKILL);
  return child;
}

// One that is pending hides the next, so each call starts without.
static double start_call(void) {
  const struct timespec no_wait = {0, 0};
  sigtimedwait(&g_urgent, NULL, &no_wait);
  return now();
}

static void show(const char* call, long result, double least_end) {
  printf("%s: %ld %d, early %d\n", call, result, result < 0 ? errno : 0, now() < least_end);
}

#define WAIT(call)                                   \
  do {                                               \
    const double end = start_call() + kWaitMs / 1e3; \
    show(#call, call, end);                          \
  } while (0)

static const struct timespec* deadline(clockid_t clock) {
  static struct timespec time;
  clock_gettime(clock, &time);
  time.tv_nsec += kWait.tv_nsec;
  time.tv_sec += time.tv_nsec / 1000000000;
  time.tv_nsec %= 1000000000;
  return &time;
}

static void waits(void) {
  const int queue = epoll_create1(0);
  struct epoll_event event;
  struct timeval timeout = {0, kWaitMs * 1000L};
  sigset_t other;
  sem_t never;
  sem_init(&never, 0, 0);
  sigemptyset(&other);
  sigaddset(&other, SIGUSR2);
  WAIT(poll(NULL, 0, kWaitMs));
  WAIT(ppoll(NULL, 0, &kWait, NULL));
  WAIT(ppoll(NULL, 0, &kWait, &g_urgent));
  WAIT(select(0, NULL, NULL, NULL, &timeout));
  WAIT(pselect(0, NULL, NULL, NULL, &kWait, NULL));
  WAIT(epoll_wait(queue, &event, 1, kWaitMs));
  WAIT(epoll_pwait(queue, &event, 1, kWaitMs, NULL));
  WAIT(nanosleep(&kWait, NULL));
  WAIT(clock_nanosleep(CLOCK_MONOTONIC, 0, &kWait, NULL));
  WAIT(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, deadline(CLOCK_MONOTONIC), NULL));
  WAIT(usleep(kWaitMs * 1000));
  WAIT(sem_timedwait(&never, deadline(CLOCK_REALTIME)));
  WAIT(sem_clockwait(&never, CLOCK_MONOTONIC, deadline(CLOCK_MONOTONIC)));
  WAIT(sigtimedwait(&other, NULL, &kWait));

  // Only the alarm ends these.
  const struct itimerval often = {{0, kWaitMs * 1000L}, {0, kWaitMs * 1000L}}, off = {0};
  const struct sigaction action = {.sa_handler = count_signal, .sa_flags = SA_ONSTACK};
  sigaction(SIGALRM, &action, NULL);
  setitimer(ITIMER_REAL, &often, NULL);
  for (int way = 0; way < 3; ++way) {
    start_call();
    const int before = g_handled;
    if (way == 0) pause();
    if (way == 1) sigsuspend(&other);
    if (way == 2) sleep(100);
    printf("alarm %d\n", g_handled != before);
  }
  setitimer(ITIMER_REAL, &off, NULL);
}

static void transfers(void) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) exit(2);
  if (start_child() == 0) {
    close(ends[0]);
    while (read(ends[1], g_data, kSize / 16) > 0) usleep(200);
    for (int i = 0; i < 32; ++i, usleep(200)) send(ends[1], g_data, kSize / 16, 0);
    _exit(0);
  }
  struct iovec parts[] = {{g_data, 5}, {g_data, kSize / 2 - 5}, {g_data, kSize / 2}};
  const struct msghdr message = {.msg_iov = parts, .msg_iovlen = 3};
  show("write", (start_call(), write(ends[0], g_data, kSize)), 0);
  show("writev", (start_call(), writev(ends[0], parts, 3)), 0);
  show("send", (start_call(), send(ends[0], g_data, kSize, 0)), 0);
  show("sendto", (start_call(), sendto(ends[0], g_data, kSize, 0, NULL, 0)), 0);
  show("sendmsg", (start_call(), sendmsg(ends[0], &message, 0)), 0);
  shutdown(ends[0], SHUT_WR);
  show("recv", (start_call(), recv(ends[0], g_data, kSize, MSG_WAITALL)), 0);
  show("recvfrom", (start_call(), recvfrom(ends[0], g_data, kSize, MSG_WAITALL, NULL, NULL)), 0);
  close(ends[0]);
  wait(NULL);
}

static void under_signals(void) {
  const pid_t parent = getpid(), sender = start_child();
  while (sender == 0 && kill(parent, SIGURG) == 0) usleep(1000);
  waits();
  transfers();
  kill(sender, SIGKILL);
  wait(NULL);
}

// Both arrive at once as it is continued, and the one that is handled must end the wait.
static void with_another_signal(int number, int flags) {
  const struct sigaction action = {.sa_handler = count_signal, .sa_flags = flags};
  const struct timespec long_wait = {5, 0};
  struct sigaction seen;
  sigaction(number, &action, NULL);
  const pid_t child = start_child();
  if (child == 0) {
    const pid_t waiter = getppid();
    char path[64], state = 0;
    snprintf(path, sizeof(path), "/proc/%d/stat", waiter);
    for (FILE* file; state != 'S' && (file = fopen(path, "r")) != NULL; fclose(file)) {
      if (fscanf(file, "%*d %*s %c", &state) != 1) _exit(1);
    }
    const int sent[] = {SIGSTOP, SIGURG, number, SIGCONT};
    for (int i = 0; i < 4; ++i, usleep(5000)) kill(waiter, sent[i]);
    _exit(0);
  }
  show("nanosleep", nanosleep(&long_wait, NULL), 0);
  waitpid(child, NULL, 0);
  sigaction(number, NULL, &seen);
  printf("own handler %d %d\n", seen.sa_handler == count_signal,
         signal(number, SIG_DFL) == count_signal);
}

// The agent cannot keep samples from piling up here, and the call's mask lets them in.
static void after_raw_block(void) {
  sigset_t none;
  sigemptyset(&none);
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, &g_urgent, NULL, sizeof(long));
  burn(0.03);
  show("ppoll", ppoll(NULL, 0, &kWait, &none), 0);
}

static void starts_shells(const char* program) {
  const char* command = "exec \"$PROGRAM\" show";
  setenv("PROGRAM", program, 1);
  char line[64];
  signal(SIGURG, SIG_IGN);
  sigprocmask(SIG_BLOCK, &g_urgent, NULL);
  printf("system %d\n", system(command));  // NOLINT(bugprone-command-processor)
  FILE* output = popen(command, "r");      // NOLINT(bugprone-command-processor)
  while (fgets(line, sizeof(line), output) != NULL) fputs(line, stdout);
  pclose(output);
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  sigemptyset(&g_urgent);
  sigaddset(&g_urgent, SIGURG);
  if (is(mode, "ignored")) signal(SIGURG, SIG_IGN);
  if (is(mode, "blocked")) sigprocmask(SIG_BLOCK, &g_urgent, NULL);
  if (is(mode, "default") || is(mode, "ignored") || is(mode, "blocked")) under_signals();
  if (is(mode, "with-another")) {
    // In a child, as sprof would follow its own job into a stop.
    if (start_child() != 0) return wait(NULL) < 0;
    with_another_signal(SIGUSR1, 0);
    with_another_signal(SIGUSR1, SA_ONSTACK);
    with_another_signal(SIGVTALRM, 0);
  }
  if (is(mode, "shell")) starts_shells(argv[0]);
  if (is(mode, "show")) {
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    printf("blocked %d, ignored %d\n", sigismember(&mask, SIGURG),
           signal(SIGURG, SIG_DFL) == SIG_IGN);
    return 0;
  }
  start_call();
  work();
  if (is(mode, "raw-block")) after_raw_block();
  return 0;
}
