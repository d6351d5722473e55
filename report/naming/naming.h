// What things are called in reports.
#pragma once

#include "report/model/profile.h"

namespace sprof::report {

struct NameStyle {
  bool keeps_templates = false;
  bool keeps_symbols = false;  // Of operators, which otherwise get PyTorch's names.
};

constexpr std::string_view kUsersLibrary = "Python: your code";
constexpr std::string_view kGeneratedLibrary = "Python: generated code";

// The top-level package or module in site-packages that a file belongs to; empty if there is none.
[[nodiscard]] std::string_view installed_package(std::string_view file);

[[nodiscard]] Function describe_function(const recording::Function& recorded, NameStyle style);

// libc, the loader and the like.
[[nodiscard]] bool is_c_library(std::string_view library);

// One of the words in a metric's row, or else the name of the recorded event. By default it is
// spelled as in options and JSON.
[[nodiscard]] std::string metric_name(Metric metric, const Profile& profile,
                                      std::string_view MetricRow::*word = &MetricRow::id);
// As JSON spells it.
[[nodiscard]] std::string kind_name(FunctionKind kind);

// `qualname (path/file.py:LINE)` for Python code, and the function's name for the rest.
[[nodiscard]] std::string frame_label(const Profile& profile, uint32_t frame);

// For a terminal: the user's own files go by their base names.
[[nodiscard]] std::string brief_file(const Function& function);
[[nodiscard]] std::string brief_label(const Profile& profile, uint32_t frame);

// The file that holds a frame's line; empty if it has no line.
[[nodiscard]] const std::string& source_file(const Profile& profile, uint32_t frame);

// A command as one would type it, with the program's directory left out.
[[nodiscard]] std::string command_line(const std::vector<std::string>& command);

// The same, cut to leave room on a line.
[[nodiscard]] std::string brief_command(const std::vector<std::string>& command);

}  // namespace sprof::report
