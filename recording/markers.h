// The names of the frames that stand for no code. docs/reports.md explains each.
#pragma once

#include <string_view>

namespace sprof::recording::marker {

constexpr std::string_view kCut = "[frames cut]";
constexpr std::string_view kDamaged = "[damaged]";
constexpr std::string_view kGarbageCollection = "[garbage collection]";
constexpr std::string_view kKernel = "[kernel]";
constexpr std::string_view kLost = "[lost samples]";
constexpr std::string_view kNativeOnly = "[native frames only]";
constexpr std::string_view kNoAgent = "[not sampled: no agent]";
constexpr std::string_view kProcessStart = "[process start]";
constexpr std::string_view kRemainder = "[not sampled]";
constexpr std::string_view kSignalBlocked = "[not sampled: signal blocked]";
constexpr std::string_view kUnknownPython = "[unknown Python code]";

}  // namespace sprof::recording::marker
