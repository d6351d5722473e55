// Undoes what a stop did to a thread's system call.
//
// A call that had done nothing is restarted. One that had done a part goes on in a small routine,
// which makes the remaining calls and returns their sum to the job. The routine lies in unused
// bytes of the process's vDSO and keeps its state on the thread's stack, so it needs no tracer.
#pragma once

#include <sys/user.h>

#include "base/registers.h"

namespace sprof::sampler {

// For a thread that is in a ptrace stop with this state.
void repair_call(int tid, const user_regs_struct& state);

// If the thread is in that routine, the registers with which the job made its call.
[[nodiscard]] Registers as_the_job_left_them(int tid, Registers registers);

}  // namespace sprof::sampler
