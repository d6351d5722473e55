// The ways in which a job can handle, block, wait for and pass on SIGURG, which samples arrive as.
// Each prints what it saw, for comparison with a run without sprof.
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

typedef sighandler_t Installer(int, sighandler_t);
Installer bsd_signal;

static const struct timespec kNoWait = {0, 0};
static volatile sig_atomic_t g_received;
static char* g_program;

static void count_signal(int signal) { g_received += signal != 0; }

static NOINLINE void work(void) { burn(0.04); }

static sigset_t all_signals(void) {
  sigset_t all;
  sigfillset(&all);
  return all;
}

static void change_mask_of_all(int how) {
  const sigset_t all = all_signals();
  sigprocmask(how, &all, NULL);
}

static void* show(void* label) {
  sigset_t mask;
  struct sigaction action;
  sigprocmask(SIG_BLOCK, NULL, &mask);
  sigaction(SIGURG, NULL, &action);
  printf("%s: blocked %d, ignored %d, handled %d, flags %x, received %d\n", (char*)label,
         sigismember(&mask, SIGURG), action.sa_handler == SIG_IGN,
         action.sa_handler == count_signal,
         action.sa_handler == count_signal ? action.sa_flags & (SA_RESTART | SA_NODEFER) : 0,
         g_received);
  fflush(stdout);
  return NULL;
}

static void work_and_raise(char* label) {
  work();
  show(label);
  raise(SIGURG);
  show(label);
}

static void uses_old_interfaces(void) {
  // Strict C and X/Open modes turn `signal` into __sysv_signal.
  Installer* const installers[] = {__sysv_signal, sysv_signal, bsd_signal, ssignal, sigset};
  for (size_t i = 0; i < sizeof(installers) / sizeof(*installers); ++i) {
    printf("was default %d\n", installers[i](SIGURG, count_signal) == SIG_DFL);
    work_and_raise("installer");
  }
  siginterrupt(SIGURG, 1);
  work_and_raise("siginterrupt");
  signal(SIGURG, count_signal);
  work_and_raise("signal");
  sighold(SIGURG);
  work_and_raise("sighold");
  sigrelse(SIGURG);
  printf("was handled %d\n", sigset(SIGURG, SIG_HOLD) == count_signal);
  work_and_raise("SIG_HOLD");
  printf("was held %d\n", sigset(SIGURG, count_signal) == SIG_HOLD);
  printf("mask %x\n", sigblock(~0));
  work_and_raise("sigblock");
  printf("mask %x\n", sigsetmask(0));
  sigignore(SIGURG);
  work_and_raise("sigignore");
}

static void show_pending(void) {
  const sigset_t all = all_signals();
  sigset_t pending;
  work();
  sigpending(&pending);
  work();
  printf("pending %d, taken %d\n", sigismember(&pending, SIGURG),
         sigtimedwait(&all, NULL, &kNoWait));
}

static void waits_for_signals(void) {
  const sigset_t all = all_signals();
  int number = 0;
  change_mask_of_all(SIG_BLOCK);
  for (int round = 0; round < 4; ++round) {
    kill(getpid(), SIGURG);
    printf("sigwaitinfo %d\n", sigwaitinfo(&all, NULL));
    show_pending();
  }
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof(long));
  show_pending();
  work();
  kill(getpid(), SIGWINCH);
  sigwait(&all, &number);
  printf("sigwait %d\n", number);
}

static void polls_for_signals(void) {
  const sigset_t all = all_signals();
  sigset_t none;
  struct signalfd_siginfo signal;
  const struct timespec moment = {0, 1000};
  sigemptyset(&none);
  change_mask_of_all(SIG_BLOCK);
  const int queue = signalfd(-1, &all, SFD_NONBLOCK);
  raise(SIGURG);
  for (int round = 0; round < 2; ++round) {
    printf("read %d\n", read(queue, &signal, sizeof(signal)) > 0);
    work();
  }
  sigset(SIGURG, count_signal);
  change_mask_of_all(SIG_BLOCK);
  raise(SIGURG);
  for (int round = 0; round < 8; ++round) {
    printf("ppoll %d\n", ppoll(NULL, 0, &moment, &none));
    work();
  }
  show("after ppoll");
}

static sem_t g_arrived;
static atomic_int g_done;

static void note_arrival(int number, siginfo_t* signal, void* context) {
  g_received += number == SIGURG && signal->si_code == SI_TKILL && context != NULL;
  sem_post(&g_arrived);
}

static void* work_until_done(void* unused) {
  for (int round = 0; round < 8 || !g_done; ++round) work();
  return unused;
}

static void signals_a_busy_thread(void) {
  const struct sigaction action = {.sa_sigaction = note_arrival, .sa_flags = SA_SIGINFO};
  pthread_t thread;
  sem_init(&g_arrived, 0, 0);
  sigaction(SIGURG, &action, NULL);
  pthread_create(&thread, NULL, work_until_done, NULL);
  for (int round = 0; round < 1000; ++round) {
    const struct timespec deadline = {time(NULL) + 20, 0};
    usleep(100 + round % 100);
    pthread_kill(thread, SIGURG);
    if (sem_timedwait(&g_arrived, &deadline) != 0) break;
  }
  g_done = 1;
  pthread_join(thread, NULL);
  printf("received %d\n", g_received);
}

static void start_program(int way) {
  char* arguments[] = {g_program, "show", NULL};
  pid_t pid = 0;
  if (way == 0) posix_spawn(&pid, g_program, NULL, NULL, arguments, environ);
  if (way == 1) posix_spawnp(&pid, g_program, NULL, NULL, arguments, environ);
  if (pid == 0 && fork() == 0) {
    if (way == 2) execv(g_program, arguments);
    if (way == 3) execl(g_program, g_program, "show", NULL);
    if (way == 4) execlp(g_program, g_program, "show", NULL);
    if (way == 5) execle(g_program, g_program, "show", NULL, environ);
    if (way == 6) execveat(-1, g_program, arguments, environ, 0);
    _exit(1);
  }
  wait(NULL);
}

static NOINLINE void unblock_in_child_of_vfork(void) {
  if (vfork() == 0) {  // NOLINT(bugprone-unsafe-functions)
    change_mask_of_all(SIG_UNBLOCK);
    execl(g_program, g_program, "show", NULL);
    _exit(1);
  }
  wait(NULL);
}

static void passes_settings_on(void) {
  signal(SIGURG, SIG_IGN);
  change_mask_of_all(SIG_BLOCK);
  for (int way = 0; way < 7; ++way) {
    start_program(way);
    execl("/missing", "missing", NULL);
    work();
  }
  unblock_in_child_of_vfork();
  show("after vfork");
  const sigset_t all = all_signals();
  pthread_attr_t attributes;
  pthread_t thread;
  change_mask_of_all(SIG_UNBLOCK);
  pthread_attr_init(&attributes);
  pthread_attr_setsigmask_np(&attributes, &all);
  pthread_create(&thread, &attributes, show, "thread");
  pthread_join(thread, NULL);
}

static char g_signal_stack[64 * 1024];

static void work_at_end_of_stack(int signal) {
  volatile char padding[(char*)__builtin_frame_address(0) - g_signal_stack - 1024];
  padding[0] = (char)signal;
  work();
  g_received += padding[0] != 0;
}

static void fills_its_signal_stack(void) {
  const stack_t stack = {g_signal_stack, 0, sizeof(g_signal_stack)};
  struct sigaction action = {.sa_handler = work_at_end_of_stack, .sa_flags = SA_ONSTACK};
  sigaltstack(&stack, NULL);
  sigaction(SIGUSR1, &action, NULL);
  for (int round = 0; round < 8; ++round) work();
  raise(SIGUSR1);
  sigaction(SIGUSR1, NULL, &action);
  printf("received %d, masks %d\n", g_received, sigismember(&action.sa_mask, SIGURG));
}

// libc never hears of this, and so neither does the agent.
static void resets_by_system_call(void) {
  const unsigned long default_action[4] = {0};
  for (int number = 1; number <= SIGRTMAX; ++number) {
    syscall(SYS_rt_sigaction, number, default_action, NULL, sizeof(long));
  }
  for (int round = 0; round < 8; ++round) work();
  show("after reset");
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  g_program = argv[0];
  if (is(mode, "show")) show("program");
  if (is(mode, "old-interfaces")) uses_old_interfaces();
  if (is(mode, "sigwait")) waits_for_signals();
  if (is(mode, "poll")) polls_for_signals();
  if (is(mode, "pthread-kill")) signals_a_busy_thread();
  if (is(mode, "inheritance")) passes_settings_on();
  if (is(mode, "full-signal-stack")) fills_its_signal_stack();
  if (is(mode, "raw-reset")) resets_by_system_call();
  return 0;
}
