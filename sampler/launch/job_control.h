// The shell knows only sprof's process and group. These make that the same as knowing the job's.
#pragma once

#include "sampler/launch/signal_witness.h"

namespace sprof::sampler {

// Without sprof, a job that the shell starts leads its group, and stays in it if it calls setpgrp.
// So a group that it has made then stands in for ours. Returns that group, or zero.
[[nodiscard]] int group_in_place_of_ours(int job_pid);

// For a job that `signal` has stopped. We stop too, until we or the job are continued, unless it
// only asked for a terminal that our group has. The stop signals must be blocked in all threads.
void follow_stop(int job_pid, int signal, SignalWitness& witness);

// Whether the shell has started us as a job of its own, on a terminal.
[[nodiscard]] bool leads_group_on_terminal();

// A wrapper such as `timeout` ignores the terminal's stop, so we do not hear that its child has
// asked for a terminal that our group has. This must be called now and then, and hands that over.
void serve_unheard_stop(int job_pid);

// Once the job has ended.
void take_back_terminal(int job_pid);

}  // namespace sprof::sampler
