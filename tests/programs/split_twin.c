#include "burn.h"

static NOINLINE void helper(void) { burn(0.1); }

void run_twin(void) { helper(); }
