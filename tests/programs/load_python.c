// Runs for a while, then loads libpython and becomes Python.
// Usage: load_python LIBPYTHON ARGUMENT...
#include <dlfcn.h>
#include <stdio.h>

#include "burn.h"

int main(int argc, char** argv) {
  burn(0.1);
  void* library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
  if (library == NULL) {
    puts(dlerror());
    return 2;
  }
  argv[1] = argv[0];
  return ((int (*)(int, char**))dlsym(library, "Py_BytesMain"))(argc - 1, argv + 1);
}
