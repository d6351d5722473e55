// Prints a line, and runs its arguments if it has any. It is built for other kinds of libc.
#include <stdio.h>
#include <unistd.h>

int main(int argc, char** argv) {
  puts("running");
  fflush(stdout);
  return argc > 1 && argv[1][0] == '/' ? execv(argv[1], argv + 1) : 0;
}
