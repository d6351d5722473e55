#include <cstdio>

#include "tests/cuda/control.h"
#include "tests/cuda/machine.h"

using namespace standin;

bool standin_set(const char* name, int64_t value) {
#define STANDIN_ENTRY(field, initial) {#field, &Settings::field},
  const std::map<std::string_view, int64_t Settings::*> fields = {STANDIN_SETTINGS(STANDIN_ENTRY)};
  if (!fields.contains(name)) return false;
  const Lock held = lock();
  machine().settings.*fields.at(name) = value;
  return true;
}

void standin_add_spot(CUfunction kernel, CUfunction function, uint64_t offset, const char* reason,
                      uint64_t weight) {
  const Lock held = lock();
  kernel->function->spots.push_back({function->function, offset, reason, weight});
}

const char* standin_truth() {
  static auto* const text = new std::string;
  const Lock held = lock();
  *text = machine().truth.json();
  return text->c_str();
}

void standin_print_truth_at_exit() {
  std::atexit([] {
    if (machine().forked) return;
    std::printf("%s\n", standin_truth());
    std::fflush(stdout);
  });
}
