// A job may close or replace any descriptor, and so one that another thread's sampler holds for a
// moment. These wrappers wait until the sampler has let go of it, which would otherwise go on to
// use and close whatever the job had put in its place.
#pragma once

namespace sprof::agent {

// Looks up the wrapped functions, which is not safe later in a signal handler.
void prepare_descriptor_guard() noexcept;

// For when the process gets a second thread. Until then the wrappers have nothing to do.
void guard_descriptors() noexcept;

}  // namespace sprof::agent
