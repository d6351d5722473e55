// Wraps the calls that start a program, so that it inherits the job's settings and not ours.
#pragma once

namespace sprof::agent {

// Looks up the wrapped functions, which is not safe later in a child of vfork.
void prepare_exec() noexcept;

}  // namespace sprof::agent
