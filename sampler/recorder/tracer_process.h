// A tracer that is killed between stopping a thread and repairing its call leaves that call cut
// short. So the process that the user started, and may kill, traces nothing itself.
#pragma once

#include <functional>
#include <initializer_list>

namespace sprof::sampler {

// Runs `work` in a child with a process group and a name of its own, and waits for it. The given
// signals are passed on to it, and stay blocked in both; on SIGTSTP it must stop itself. If we die,
// it gets ThreadStop::kQuitSignal. Throws Error if `work` throws or the child dies.
void run_in_tracer_process(std::initializer_list<int> signals, const std::function<void()>& work);

}  // namespace sprof::sampler
