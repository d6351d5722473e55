// Native stacks that are hard to unwind or name. The first argument chooses one.
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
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

// The only dead return addresses are to be those that are planted here. One that the loader or the
// agent left in main's frame can make a second stack just as likely, and so a cut.
__attribute__((constructor)) static void wipe_stack(void) {
  volatile char below[4096];
  for (size_t i = 0; i < sizeof(below); ++i) below[i] = 0;
}

static NOINLINE void stale_inner(void) { count_to(1); }

// Leaves a return address that passes for a live one: its call could have gone anywhere, and its
// frame ends where the next callee's does.
static NOINLINE void stale_outer(void) {
  void (*volatile callees[16])(void);
  callees[0] = stale_inner;
  callees[0]();
}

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

// As in OpenBLAS, its table says nothing of what it pushes. Where the table puts the return address
// lies the one that the call left.
void miscounted(long turns);
__asm__(
    ".text\n.type miscounted, @function\nmiscounted:\n.cfi_startproc\n"
    "push %rbx\ncall 1f\n1: dec %rdi\njnz 1b\npop %rbx\npop %rbx\nret\n"
    ".cfi_endproc\n.size miscounted, . - miscounted");

// As oneDNN's products do, it moves the stack pointer to scratch pages and keeps the true one
// there.
void on_scratch(long turns, void* scratch);
__asm__(
    ".text\n.type on_scratch, @function\non_scratch:\n"
    "push %rbp\nmov %rsp, %rbp\nmov %rsi, %rsp\nmov %rbp, 120(%rsp)\nmov %rdi, %rbp\n"
    "1: dec %rbp\njnz 1b\nmov 120(%rsp), %rsp\npop %rbp\nret\n"
    ".size on_scratch, . - on_scratch");

static NOINLINE void borrow_stack(void) {
  void* scratch = aligned_alloc(4096, 4096);
  while (cpu_seconds() < 0.4) on_scratch(2000000, scratch);
  free(scratch);
}

// A wait shows only the stack pointer and the pc, and no callee saves rbp here.
INLINE void wait_in_place(void) {
  const struct timespec time = {0, 300000000};
  long result = SYS_nanosleep;
  __asm__ volatile("syscall" : "+a"(result) : "D"(&time), "S"(0L) : "rcx", "r11", "memory");
}

static NOINLINE void wait_in_fixed_frame(int size) {
  void* volatile unused[64];
  unused[size % 2] = __builtin_frame_address(0);
  wait_in_place();
  (void)unused[0];
}

static NOINLINE void wait_in_aligned_frame(int size) {
  _Alignas(64) volatile char unused[512];
  unused[size % 2] = 0;
  wait_in_place();
  (void)unused[0];
}

static NOINLINE void wait_in_sized_frame(int size) {
  volatile char unused[size];
  unused[0] = 0;
  wait_in_place();
  (void)unused[0];
}

static NOINLINE void wait_three_ways(int size) {
  void (*volatile waits[])(int) = {wait_in_fixed_frame, wait_in_aligned_frame};
  for (int i = 0; i < 2; ++i) {
    stale_outer();
    waits[i](size);
  }
  stale_outer();
  wait_in_sized_frame(size);
}

// Nothing tells this frame's size, or which of the calls on the stack led to it.
static NOINLINE void wait_beyond_proof(int size) {
  void (*volatile wait)(int) = wait_in_sized_frame;
  stale_outer();
  wait(size);
}

// Each is loaded just before its wait, so no sample has announced it.
static NOINLINE void wait_in_plugins(char** paths) {
  for (; *paths != NULL; ++paths) {
    void* library = dlopen(*paths, RTLD_NOW);
    if (library == NULL) abort();
    ((void (*)(void))dlsym(library, "rest"))();
  }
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
  while (is(mode, "wrong-table") && cpu_seconds() < 0.4) miscounted(2000000);
  if (is(mode, "scratch")) borrow_stack();
  if (is(mode, "waits")) wait_three_ways(256 * argc);
  if (is(mode, "unprovable")) wait_beyond_proof(256 * argc);
  if (is(mode, "fresh-plugins")) wait_in_plugins(argv + 2);
  if (is(mode, "plugins")) run_plugins(argv + 2);
  return 0;
}
