#pragma once

#include "report/model/profile.h"

namespace sprof::report {

// A sentence for each part of PyTorch that ran, and that the tables of known code missed.
[[nodiscard]] std::vector<std::string> list_unrecognized(const Profile& profile);

}  // namespace sprof::report
