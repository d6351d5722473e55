#pragma once

namespace sprof::agent {

// Samples Python's small objects for as long as their heap keeps growing. free() must be ours.
void watch_python_objects() noexcept;

}  // namespace sprof::agent
