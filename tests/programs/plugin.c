#include "burn.h"

NOINLINE void PLUGIN_WORK(void) { burn(0.25); }

void run(void) { PLUGIN_WORK(); }
