#include "report/output/exports/frame_class.h"

#include "recording/markers.h"

namespace sprof::report {

FrameClass classify(const Function& function) {
  if (function.is_on_gpu()) return FrameClass::kGpu;
  switch (function.kind) {
    case FunctionKind::kPython:
      return function.is_users ? FrameClass::kUsers : FrameClass::kLibrary;
    case FunctionKind::kOperator:
      return FrameClass::kOperator;
    case FunctionKind::kKernel:
      return FrameClass::kLinux;
    case FunctionKind::kWait:
      return FrameClass::kWait;
    case FunctionKind::kMarker:
    case FunctionKind::kModuleClass:
      if (function.name == recording::marker::kKernel) return FrameClass::kLinux;
      return function.name == recording::marker::kGpuSync ? FrameClass::kWait : FrameClass::kOther;
    default:
      return FrameClass::kNative;
  }
}

}  // namespace sprof::report
