// Looking into a job that sprof did not start.
#pragma once

#include "base/unique_fd.h"
#include "sampler/recorder/recorder.h"

namespace sprof::sampler {

// Records the process and its descendants until it ends, the duration is over, or we get SIGINT,
// SIGTERM or SIGHUP. Throws Error if it cannot begin.
void record_attached(int pid, const RecordOptions& options);

// The same for a process that has started us to record itself; see invitation.h.
void record_invited(int pid, const RecordOptions& options, bool with_agent);

// Writes a recording with one sample for each thread of the process and its descendants.
void write_snapshot(int pid, UniqueFd file);

}  // namespace sprof::sampler
