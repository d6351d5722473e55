// What `ps`, `pgrep` and `pkill` see of this process.
#pragma once

#include <string>

namespace sprof::sampler {

// For a helper that `pkill sprof` and `pkill -f` must miss.
void take_another_name(const std::string& name);

// So that `pkill -f train.py` finds the job alone, as it would without sprof.
void hide_last_arguments(size_t count);

}  // namespace sprof::sampler
