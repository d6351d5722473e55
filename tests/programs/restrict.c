// Runs a command with some system calls refused, as a container's seccomp profile would.
// Usage: restrict perf|memory|ptrace COMMAND...
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  unsigned refused[] = {SYS_process_vm_readv, SYS_process_vm_writev};
  if (strcmp(argv[1], "perf") == 0) refused[0] = refused[1] = SYS_perf_event_open;
  if (strcmp(argv[1], "ptrace") == 0) refused[0] = refused[1] = SYS_ptrace;
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, refused[0], 1, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, refused[1], 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {sizeof(rules) / sizeof(rules[0]), rules};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0) {
    execvp(argv[2], argv + 2);
  }
  perror("restrict");
  return 2;
}
