#pragma once

#include <cstdint>

// What a function is for, whatever calls it. report/frameworks/known_code.cpp gives these.
namespace sprof::report::trait {

enum : uint16_t {
  kDispatcher = 1 << 0,  // It only passes a call of an operator on.
  kBinding = 1 << 1,     // From Python to an operator.
  kAutogradQueue = 1 << 2,
  kModuleContainer = 1 << 3,  // It only calls the modules in it.
  kEventLoop = 1 << 4,
  kStartsChild = 1 << 5,  // The frames above it are a forked child's copy of its parent's.
  kGpuLaunch = 1 << 6,
  kGpuSync = 1 << 7,
  kGpuCopy = 1 << 8,
  kGpuDriver = 1 << 9,
  kInsideGpuCall = 1 << 10,  // It says nothing once one of the four above has been entered.
  // A GPU copy or fill under it touches no host memory, and so does not wait for the GPU.
  kStaysOnGpu = 1 << 11,
  // System time under these is a system call, and no page fault.
  kSystemCall = 1 << 12,
  kThreadRuntime = 1 << 13,
};

}  // namespace sprof::report::trait
