// Makes calls that a stop could cut short, and others whose short results must stay as they are.
// Starts after a line of input, and prints the count of wrong results for each kind.
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "burn.h"

enum { kSize = 1 << 19, kMessages = 64, kMessageSize = 512 };

static char g_data[kSize];
static int g_ends[2];

static void* drain(void* unused) {
  static char sink[1 << 16];
  while (read(g_ends[0], sink, sizeof(sink)) > 0) {
  }
  return unused;
}

// A system call changes no register but rax, rcx and r11.
static int changes_registers(void) {
  register long r8 __asm__("r8") = 8, r9 __asm__("r9") = 9, r10 __asm__("r10") = 10;
  register long r12 __asm__("r12") = 12;
  long result = SYS_write, fd = g_ends[1], size = kSize, rbx = 3;
  char* data = g_data;
  __asm__ volatile("syscall"
                   : "+a"(result), "+D"(fd), "+S"(data), "+d"(size), "+b"(rbx), "+r"(r8), "+r"(r9),
                     "+r"(r10), "+r"(r12)
                   :
                   : "rcx", "r11", "memory");
  return result != kSize || fd != g_ends[1] || data != g_data || size != kSize || rbx != 3 ||
         r8 != 8 || r9 != 9 || r10 != 10 || r12 != 12;
}

static int splices_less(void) {
  int through[2];
  if (pipe(through) != 0 || fcntl(through[1], F_SETPIPE_SZ, kSize) < 0) return 1;
  const int is_wrong = write(through[1], g_data, kSize) != kSize ||
                       splice(through[0], NULL, g_ends[1], NULL, 2 * kSize, 0) != kSize;
  close(through[0]);
  close(through[1]);
  return is_wrong;
}

static int moves_fewer_messages(int fd, int sends) {
  struct iovec buffer = {g_data + (sends ? 0 : kMessageSize), kMessageSize};
  struct mmsghdr messages[kMessages];
  for (int i = 0; i < kMessages; ++i) {
    messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &buffer, .msg_iovlen = 1}};
  }
  return (sends ? sendmmsg(fd, messages, kMessages, 0)
                : recvmmsg(fd, messages, kMessages, 0, NULL)) != kMessages;
}

static int sends_fewer(void) { return moves_fewer_messages(g_ends[1], 1); }
static int receives_fewer(void) { return moves_fewer_messages(g_ends[1], 0); }

static void* feed(void* unused) {
  while (send(g_ends[0], g_data, kMessageSize, MSG_NOSIGNAL) > 0) {
  }
  return unused;
}

static int joins_datagrams(void) {
  return recv(g_ends[1], g_data + kMessageSize, 4 * kMessageSize, MSG_WAITALL) != kMessageSize;
}

// With nobody else at the pipe, a call that went on would never return.
static int waits_for_more(void) {
  static int own[2], file;
  if (file == 0 && (pipe(own) != 0 || (file = open("/proc/self/exe", O_RDONLY)) < 0 ||
                    fcntl(own[1], F_SETPIPE_SZ, 4096) < 0)) {
    return 1;
  }
  off_t offset = 0;
  return sendfile(own[1], file, &offset, kSize) != 4096 || read(own[0], g_data, kSize) != 4096;
}

static void try_calls(const char* name, int (*is_wrong)(void), int type, void* (*peer)(void*)) {
  pthread_t thread;
  int wrong = socketpair(AF_UNIX, type, 0, g_ends) != 0;
  pthread_create(&thread, NULL, peer, NULL);
  for (const double end = cpu_seconds() + 0.05; cpu_seconds() < end;) wrong += is_wrong();
  shutdown(g_ends[1], SHUT_RDWR);
  pthread_join(thread, NULL);
  printf("%s %d\n", name, wrong);
}

static void do_nothing(int signal) { (void)signal; }

// Stops are likely while it fills the socket, and then it waits for a signal.
static NOINLINE void write_until_alarm(void) {
  const struct sigaction action = {.sa_handler = do_nothing};
  const struct itimerval often = {{0, 20000}, {0, 20000}};
  int wrong = 0;
  sigaction(SIGALRM, &action, NULL);
  setitimer(ITIMER_REAL, &often, NULL);
  for (int round = 0; round < 20; ++round) {
    wrong += socketpair(AF_UNIX, SOCK_STREAM, 0, g_ends) != 0;
    const ssize_t written = write(g_ends[1], g_data, kSize);
    wrong += written != recv(g_ends[0], g_data, kSize, MSG_DONTWAIT);
  }
  printf("alarm %d\n", wrong);
}

int main(void) {
  if (getchar() == EOF) return 2;
  try_calls("registers", changes_registers, SOCK_STREAM, drain);
  try_calls("splice", splices_less, SOCK_STREAM, drain);
  try_calls("sendmmsg", sends_fewer, SOCK_SEQPACKET, drain);
  try_calls("recvmmsg", receives_fewer, SOCK_SEQPACKET, feed);
  try_calls("datagrams", joins_datagrams, SOCK_SEQPACKET, feed);
  try_calls("pipe", waits_for_more, SOCK_STREAM, drain);
  write_until_alarm();
  return 0;
}
