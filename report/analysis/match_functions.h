#pragma once

#include "report/model/profile.h"

namespace sprof::report {

// Runs are compared by name. This marks Python functions anew, so that a function has one name in
// both profiles, even if its line has moved or only one run met its namesakes, and no other has it.
void match_functions(Profile& before, Profile& after);

}  // namespace sprof::report
