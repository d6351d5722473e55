// An extension module whose functions the compiler splits and copies, and whose other file,
// split_twin.c, has a static function of the same name as one of these.
#include <stddef.h>

#include "burn.h"

void run_twin(void);

static __attribute__((cold, noinline)) void unlikely(void) { __asm__ volatile(""); }

// Each spends half of its time in a cold part.
#define BURN_HOT_AND_COLD(seconds)       \
  for (volatile int i = 0; i < 2; ++i) { \
    if (i == 1) {                        \
      unlikely();                        \
      burn(seconds);                     \
    } else {                             \
      burn((seconds) + 1e-6);            \
    }                                    \
  }

static NOINLINE void helper(void) { BURN_HOT_AND_COLD(0.1) }

// These have the names that the compiler gives its copies, which it cannot be made to make.
static NOINLINE void public_copy(void) __asm__("public_work.constprop.0.isra.0");
static NOINLINE void public_copy(void) { burn(0.1); }
NOINLINE void public_work(void) { burn(0.1); }
static NOINLINE void method_part(void) __asm__("method_body.part.0");
static NOINLINE void method_part(void) { burn(0.1); }

static NOINLINE void method_body(void) {
  BURN_HOT_AND_COLD(0.1)
  method_part();
}

// A PyMethodDef table, and the fields of the PyModuleDef that leads to it.
static struct {
  const char* name;
  void (*function)(void);
  long flags;
  const char* doc;
} methods[] = {{"method", method_body, 4, NULL}, {NULL, NULL, 0, NULL}};

static struct {
  void* base[5];
  const char *name, *doc;
  long size;
  void* methods;
} module = {{NULL}, "split", NULL, -1, methods};

void* PyInit_split(void) { return &module; }

void run(void) {
  helper();
  run_twin();
  public_work();
  public_copy();
  methods[0].function();
}
