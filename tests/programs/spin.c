// main -> outer -> inner, for the given number of seconds.
#include <stdlib.h>

#include "burn.h"

static NOINLINE void inner(double seconds) { burn(seconds); }
static NOINLINE void outer(double seconds) { inner(seconds); }

int main(int argc, char** argv) {
  outer(argc > 1 ? strtod(argv[1], NULL) : 0.5);
  return 0;
}
