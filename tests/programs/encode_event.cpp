// Prints the perf encoding of each named event, without opening it.
#include <cstdio>

#include "sampler/sources/perf/events.h"

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    try {
      const sprof::sampler::Event event = sprof::sampler::resolve_event(argv[i]);
      std::printf("%lu %#lx %#lx %s\n", event.code.type, event.code.config, event.code.config1,
                  event.in_system_mode ? "kernel" : "user");
    } catch (const std::exception& error) {
      std::puts(error.what());
    }
  }
}
