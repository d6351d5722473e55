#pragma once

// The calls that only the stand-in has.

#include <cuda.h>

#include <cstdint>

extern "C" {

// In the driver.

// False if there is no such setting.
bool standin_set(const char* name, int64_t value);
// Gives `weight` of the samples of `kernel` to an instruction of `function`.
void standin_add_spot(CUfunction kernel, CUfunction function, uint64_t offset, const char* reason,
                      uint64_t weight);
// JSON, valid until the next call.
const char* standin_truth();
// Before cuInit, so that it prints after the injected library's exit handler has run.
void standin_print_truth_at_exit();

// In CUPTI.

// From now on the CUPTI function `call` returns `result`. 0 mends it.
void standin_fail(const char* call, int result);
void standin_fatal_error();
}
