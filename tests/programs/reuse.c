// Gives up an address or a descriptor, and counts the times that it does not get it back.
// Usage: reuse address|descriptor
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

enum { kPage = 4096, kFlags = MAP_PRIVATE | MAP_ANONYMOUS };

static int reuse_address(void) {
  void* address = mmap(NULL, kPage, PROT_NONE, kFlags, -1, 0);
  munmap(address, kPage);
  burn(0.02);
  if (mmap(address, kPage, PROT_NONE, kFlags | MAP_FIXED_NOREPLACE, -1, 0) != address) return 1;
  return munmap(address, kPage);
}

static int reuse_descriptor(void) {
  int misses = 0;
  for (int i = 0; i < 200; ++i) {
    close(0);
    usleep(100);
    const int fd = open("/dev/null", O_RDONLY);
    if (fd == 0) continue;
    ++misses;
    dup2(fd, 0);
    close(fd);
  }
  return misses;
}

static void* spin(void* unused) {
  burn(600);
  return unused;
}

int main(int count, char** words) {
  const int is_address = count > 1 && strcmp(words[1], "address") == 0;
  pthread_t thread;
  if (!is_address && pthread_create(&thread, NULL, spin, NULL) != 0) return 3;
  burn(0.2);
  int misses = 0;
  for (int i = 0; i < 40; ++i) misses += is_address ? reuse_address() : reuse_descriptor();
  printf("%d misses\n", misses);
  return 0;
}
