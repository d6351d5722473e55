// A job may close or replace any descriptor, and so one that another thread's sampler holds for a
// moment. These wrappers keep the job from reusing the number until the sampler has let go of it;
// else we would go on to close a descriptor of the job's.
#pragma once

namespace sprof::agent {

// Looks up the wrapped functions, which is not safe later in a signal handler.
void prepare_descriptor_guard() noexcept;

}  // namespace sprof::agent
