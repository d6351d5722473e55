// The kinds of frame that a picture tells apart by colour.
#pragma once

#include <array>

#include "report/model/profile.h"

namespace sprof::report {

enum class FrameClass : uint8_t {
  kUsers,
  kLibrary,
  kOperator,
  kNative,
  kLinux,
  kWait,
  kGpu,
  kOther
};

struct FrameStyle {
  std::string_view id;
  std::string_view legend;
  std::string_view light;  // Under dark text.
  std::string_view dark;   // Under light text.
};

// By class.
constexpr std::array<FrameStyle, 8> kFrameStyles = {{
    {"users", "Your Python", "#ffc14d", "#96620a"},
    {"library", "Library Python", "#f3e2b8", "#5a5038"},
    {"operator", "Operator", "#c7b0f7", "#6247ab"},
    {"native", "Native", "#a9cff2", "#2c5680"},
    {"kernel", "OS kernel", "#f7a79c", "#963e36"},
    {"wait", "Wait", "#c3cad4", "#4a5361"},
    {"gpu", "GPU", "#8fdca8", "#1e6e45"},
    {"other", "Other", "#e4e4e7", "#35363c"},
}};

[[nodiscard]] FrameClass classify(const Function& function);

[[nodiscard]] inline const FrameStyle& style_of(const Function& function) {
  return kFrameStyles[static_cast<size_t>(classify(function))];
}

}  // namespace sprof::report
