// The shell knows only sprof's process and group. These make that the same as knowing the job's.
#pragma once

#include "sampler/signal_witness.h"

namespace sprof::sampler {

// Without sprof, a job that the shell starts leads its group, and stays in it if it calls setpgrp.
// So a group that it has made then stands in for ours. Returns that group, or zero.
[[nodiscard]] int group_in_place_of_ours(int job_pid);

// For a job that `signal` has stopped. We stop too, until we or the job are continued, unless it
// only asked for a terminal that our group has. The stop signals must be blocked in all threads.
void follow_stop(int job_pid, int signal, SignalWitness& witness);

// Once the job has ended.
void take_back_terminal(int job_pid);

}  // namespace sprof::sampler
