// Exports what a Python exports, with a version that sprof cannot know.
#include "burn.h"

const unsigned long Py_Version = 0x036300f0;
char _PyRuntime[4096] = "xdebugpy";

NOINLINE void PyEval_EvalCode(void) { burn(0.3); }

int main(void) {
  PyEval_EvalCode();
  return 0;
}
