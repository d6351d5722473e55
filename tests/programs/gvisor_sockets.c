// Preloaded, it gives the credentials that gVisor gave on Unix sockets until November 2025.
// SO_PEERCRED names whoever asks. SCM_CREDENTIALS names a thread of the sender, here its newest,
// or 0 if that has gone, which SENDERS_HAVE_GONE plays.
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static int newest_thread(int pid) {
  char path[32];
  snprintf(path, sizeof(path), "/proc/%d/task", pid);
  DIR* threads = opendir(path);
  if (threads == NULL) return 0;
  int tid = 0;
  for (const struct dirent* entry; (entry = readdir(threads)) != NULL;)
    tid = (int)strtol(entry->d_name, NULL, 10);
  closedir(threads);
  return tid;
}

int getsockopt(int fd, int level, int name, void* value, socklen_t* size) {
  const int result = (int)syscall(SYS_getsockopt, fd, level, name, value, size);
  if (result == 0 && level == SOL_SOCKET && name == SO_PEERCRED)
    *(struct ucred*)value = (struct ucred){getpid(), geteuid(), getegid()};
  return result;
}

ssize_t recvmsg(int fd, struct msghdr* message, int flags) {
  const ssize_t size = syscall(SYS_recvmsg, fd, message, flags);
  struct cmsghdr* first = size > 0 ? CMSG_FIRSTHDR(message) : NULL;
  if (first != NULL && first->cmsg_type == SCM_CREDENTIALS) {
    struct ucred* sender = (struct ucred*)CMSG_DATA(first);
    sender->pid = getenv("SENDERS_HAVE_GONE") != NULL ? 0 : newest_thread(sender->pid);
  }
  return size;
}
