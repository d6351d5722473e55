#include "burn.h"

NOINLINE void PLUGIN_WORK(void) { burn(0.25); }

void run(void) { PLUGIN_WORK(); }

void rest(void) {
  const struct timespec time = {0, 30000000};
  nanosleep(&time, NULL);
}
