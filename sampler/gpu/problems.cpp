#include "sampler/gpu/problems.h"

#include <fmt/core.h>

#include "base/units.h"

namespace sprof::sampler {

std::string describe_problem(gpu::Problem problem, uint64_t value, std::string_view detail) {
  using enum gpu::Problem;
  constexpr std::string_view kNothing = "the GPU is not profiled";
  constexpr std::string_view kNoLines = "GPU kernels have no lines or stall reasons";
  switch (problem) {
    case kNoCupti:
      return fmt::format(
          "{}: the job has no usable libcupti ({}). Install it with `pip install "
          "nvidia-cuda-cupti` (nvidia-cuda-cupti-cu12 for CUDA 12), or name it in SPROF_CUPTI",
          kNothing, detail);
    case kOldCupti:
      return fmt::format(
          "{}: the job's CUPTI (version {}) is older than that of CUDA 12.1. Use a PyTorch built "
          "for CUDA 12.1 or later",
          kNothing, value);
    case kOtherSubscriber:
      return fmt::format(
          "{}: another tool has CUPTI, such as torch.profiler, nsys, ncu or cuda-gdb. Run the job "
          "without it",
          kNothing);
    case kStartFailed:
      return fmt::format(
          "{}: CUPTI did not start ({}). Check that the NVIDIA driver is as new as the job's CUDA",
          kNothing, detail);
    case kTracingFailed:
      return fmt::format(
          "GPU kernels are not timed: CUPTI refused ({}). Run the job without other GPU profilers",
          detail);
    case kFatalError:
      return fmt::format(
          "GPU profiling ended early, as CUPTI shut itself down ({}). Try a newer CUDA, or leave "
          "out --gpu pc",
          detail);
    case kHandedOver:
      return "GPU profiling stopped when the job's own profiler started, as only "
             "one "
             "tool can trace a process's GPU work. Turn off torch.profiler, or run a fresh "
             "process, to see all of it";
    case kCannotFlush:
      return "the last GPU records are missing, as the CUPTI of CUDA 13.0.0 can crash when asked "
             "for them. `pip install nvidia-cuda-cupti==13.0.85` fixes that";
    case kPcOldCupti:
      return fmt::format(
          "{}: this CUPTI is too old for PC sampling. Use a PyTorch built for CUDA 12.4 or later",
          kNoLines);
    case kPcNamesLeak:
      return "PC sampling was stopped early, as this CUPTI uses more memory with every sample. "
             "Lines and stall reasons are those of the run's start. SPROF_GPU_PC_PERIOD=22 makes "
             "it last longer";
    case kTracingNotWithPc:
      return "GPU kernels have no exact times or launching lines: before CUDA 12.8 Update 1, "
             "kernel timing cannot run beside PC sampling. --gpu time takes it instead";
    case kPcNoPermission:
      return fmt::format(
          "{}: PC sampling needs permission to read GPU counters ({}). Run with CAP_SYS_ADMIN or "
          "CAP_PERFMON, or have the nvidia module loaded with "
          "NVreg_RestrictProfilingToAdminUsers=0; --gpu time does not try",
          kNoLines, detail);
    case kPcBusy:
      return fmt::format(
          "some {}: another process or context is sampling that GPU. Give each process its own "
          "GPU, and pause DCGM (`dcgmi profile --pause`)",
          kNoLines);
    case kPcOldDevice:
      return fmt::format("{}: PC sampling needs compute capability 7.5; --gpu time does not try",
                         kNoLines);
    case kPcNoReasons:
      return fmt::format(
          "{}: the job's CUPTI lists no stall reasons for this GPU. Use a build for a newer CUDA",
          kNoLines);
    case kPcFailed:
      return fmt::format("{} from here on: PC sampling failed ({}); --gpu time does not try",
                         kNoLines, detail);
    case kPcBufferFull:
      return "PC samples were lost to a full buffer, and may have stopped. Sample less often with "
             "SPROF_GPU_PC_PERIOD=20, or raise SPROF_GPU_PC_BUFFER_MIB";
    case kPcSilent:
      return fmt::format(
          "{}: PC sampling was on, but gave no samples. The kernels may be too short for it; "
          "SPROF_GPU_PC_PERIOD=14 samples more often",
          kNoLines);
    case kRecordsStopped:
      return fmt::format(
          "some GPU time is missing: kernel records stopped while launches went on. Run the job "
          "without other GPU profilers{}",
          value != 0 ? ", and without --gpu pc" : "");
    case kRecordsDropped:
      return fmt::format(
          "some GPU time is missing: {} dropped, as sprof's buffers were full. Leave it a free "
          "core, or "
          "synchronize now and then if the job queues many large CUDA graphs",
          count_of(value, "record"));
    case kRecordsInvalid:
      return fmt::format("{} had no valid times, and are left out", count_of(value, "GPU record"));
    case kClockJumped:
      return "the system clock jumped, so GPU times near that moment may be misplaced";
    case kCubinsNotSaved:
      return "some GPU code shows offsets in place of lines, as its cubins could not be saved. "
             "Point TMPDIR to a place with room";
    case kExitTimedOut:
      return "GPU records are missing from the moment that CUPTI did not finish in time. Run a "
             "fresh process, and if that was with --gpu pc, without it";
  }
  return "the GPU library reported an unknown problem";
}

}  // namespace sprof::sampler
