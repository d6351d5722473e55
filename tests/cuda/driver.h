#pragma once

#include "tests/cuda/machine.h"

namespace standin {

// Each gives the error that `call` must return, if any.
CUresult check_ready(const char* call);
CUresult check_context(const char* call);

// Spins, as the real driver does by default.
void wait_for(CUstream stream);

}  // namespace standin
