#pragma once

#include "report/model/profile.h"

namespace sprof::report {

// A line of Python that stands on its own, apart from any profile's frames.
struct CodeLine {
  Function function;
  uint32_t line = 0;

  [[nodiscard]] static CodeLine of(const Profile& profile, uint32_t frame) {
    return {profile.function_of(frame), profile.frames[frame].line};
  }
};

}  // namespace sprof::report
