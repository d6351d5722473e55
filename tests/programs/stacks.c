// Native stacks that are hard to unwind or name. The first argument chooses one.
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

static NOINLINE void descend(int depth) {
  volatile char padding[2048];
  padding[0] = 0;
  if (depth == 0) burn(0.4);
  if (depth != 0) descend(depth - 1 + padding[0]);
}

static NOINLINE void in_handler(int signal) {
  (void)signal;
  burn(0.4);  // NOLINT(bugprone-signal-handler)
}

static NOINLINE void interrupted(void) {
  signal(SIGUSR1, in_handler);
  raise(SIGUSR1);
}

static NOINLINE void read_clock(void) {
  struct timespec now;
  while (cpu_seconds() < 0.4) {
    for (int i = 0; i < 10000; ++i) clock_gettime(CLOCK_MONOTONIC, &now);
  }
}

// Like a oneDNN kernel, it has no unwind table and uses rbp as a counter.
static const unsigned char kStub[] = {0x53,                                // push rbx
                                      0x55,                                // push rbp
                                      0x41, 0x54,                          // push r12
                                      0x48, 0x81, 0xec, 0x00, 0x02, 0, 0,  // sub rsp, 512
                                      0x48, 0x89, 0xfd,                    // mov rbp, rdi
                                      0x48, 0xff, 0xcd,                    // dec rbp
                                      0x75, 0xfb,                          // jnz back
                                      0x48, 0x81, 0xc4, 0x00, 0x02, 0, 0,  // add rsp, 512
                                      0x41, 0x5c, 0x5d, 0x5b, 0xc3};       // pop r12, rbp, rbx; ret

static NOINLINE void stale_inner(void) { count_to(1); }
static NOINLINE void stale_outer(void) { stale_inner(); }

// Its array makes its frame depend on rbp. The calls leave return addresses in the stub's frame.
static NOINLINE void call_stub(void (*stub)(long), int size) {
  volatile char array[size];
  array[0] = 0;
  while (cpu_seconds() < 0.4) {
    stale_outer();
    stub(2000000 + array[0]);
  }
}

static NOINLINE void generate(int publish, int size) {
  void* code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (size_t i = 0; i < sizeof(kStub); ++i) ((unsigned char*)code)[i] = kStub[i];
  mprotect(code, 4096, PROT_READ | PROT_EXEC);
  if (publish) {
    char* path = NULL;
    FILE* map = asprintf(&path, "/tmp/perf-%d.map", getpid()) > 0 ? fopen(path, "w") : NULL;
    if (map == NULL) abort();
    fprintf(map, "%lx %zx jit_conv kernel\n", (unsigned long)code, sizeof(kStub));
    fclose(map);
    puts(path);
  }
  call_stub((void (*)(long))code, size);
}

// Each library is unloaded before the next, which then gets the same address.
static NOINLINE void run_plugins(char** paths) {
  for (; *paths != NULL; ++paths) {
    void* library = dlopen(*paths, RTLD_NOW);
    if (library == NULL) abort();
    void* run = dlsym(library, "run");
    printf("%p\n", run);
    ((void (*)(void))run)();
    dlclose(library);
  }
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  if (is(mode, "deep")) descend(100);
  if (is(mode, "signal")) interrupted();
  if (is(mode, "vdso")) read_clock();
  if (is(mode, "jit") || is(mode, "perf-map")) generate(is(mode, "perf-map"), 16 * argc);
  if (is(mode, "plugins")) run_plugins(argv + 2);
  return 0;
}
