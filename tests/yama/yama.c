// Preloaded, it plays kernel.yama.ptrace_scope of 1 on a kernel that may have no Yama: a process
// may be traced by its ancestors, and by whoever it named with PR_SET_PTRACER, or their
// descendants. The names are kept in the folder YAMA_FOLDER.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

enum { kSetPtracer = 0x59616d61, kSeize = 0x4206, kLongestPath = 4096 };

static long read_number(const char* path, const char* format) {
  long number = 0;
  char line[256];
  FILE* file = fopen(path, "re");
  if (file == NULL) return 0;
  while (fgets(line, sizeof(line), file) != NULL && sscanf(line, format, &number) != 1) continue;
  fclose(file);
  return number;
}

static long read_status(long tid, const char* format) {
  char path[kLongestPath];
  snprintf(path, sizeof(path), "/proc/%ld/status", tid);
  return read_number(path, format);
}

static int descends(long pid, long ancestor) {
  while (pid != 0 && pid != ancestor) pid = read_status(pid, "PPid: %ld");
  return pid != 0;
}

static int refuses(long tid) {
  char path[kLongestPath];
  const long pid = read_status(tid, "Tgid: %ld");
  snprintf(path, sizeof(path), "%s/%ld", getenv("YAMA_FOLDER"), pid);
  if (pid == 0 || descends(pid, getpid()) || descends(getpid(), read_number(path, "%ld"))) return 0;
  errno = EPERM;
  return 1;
}

int prctl(int option, long second, long third, long fourth, long fifth) {
  char path[kLongestPath];
  snprintf(path, sizeof(path), "%s/%d", getenv("YAMA_FOLDER"), getpid());
  // Renamed into place, as the kernel replaces a name in one step.
  char draft[kLongestPath];
  snprintf(draft, sizeof(draft), "%s/%d.new", getenv("YAMA_FOLDER"), getpid());
  FILE* file = option == kSetPtracer ? fopen(draft, "we") : NULL;
  if (file != NULL) {
    fprintf(file, "%d\n", (int)second);
    fclose(file);
    rename(draft, path);
  }
  return (int)syscall(SYS_prctl, option, second, third, fourth, fifth);
}

long ptrace(int request, pid_t tid, void* address, void* data) {
  return request == kSeize && refuses(tid) ? -1 : syscall(SYS_ptrace, request, tid, address, data);
}

ssize_t process_vm_readv(pid_t tid, void* local, long local_count, void* remote, long remote_count,
                         long flags) {
  if (refuses(tid)) return -1;
  return syscall(SYS_process_vm_readv, tid, local, local_count, remote, remote_count, flags);
}
