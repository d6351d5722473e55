// The numbers of the file format; see docs/recording-format.md. None may change its meaning.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/bytes.h"

namespace sprof::recording {

constexpr std::string_view kFileMagic{"\x89SPROF\r\n", 8};
constexpr uint32_t kFormatVersion = 1;

struct FileHeader {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t reserved;
};

constexpr std::string_view kChunkMagic = "SPck";

struct ChunkHeader {
  std::array<char, 4> magic;
  uint32_t segment;
  uint32_t stored_size;
  uint32_t raw_size;
  uint64_t checksum;  // Of the stored bytes, seeded with the hash of the fields above.
};

// The most that a reader accepts.
constexpr uint32_t kMaxChunkSize = 16 * kMiB;
constexpr uint32_t kMaxTableEntries = 1U << 21;
constexpr uint32_t kMaxStackDepth = 16384;

// Field numbers: a chunk is a Protocol Buffers message in which each field is a record.
namespace field {
// clang-format off
namespace record { enum : uint32_t {
  kSession = 1, kProcess, kThread, kString, kFunction, kFrame, kStack, kSample, kStatistics,
  kNotice, kEnding, kResources, kDevice, kProgress }; }
namespace session { enum : uint32_t {
  kCommand = 1, kHost, kKernel, kSprofVersion, kSource, kEvent, kStartUnixNs, kPeriodNs }; }
namespace process { enum : uint32_t {
  kId = 1, kPid, kParentPid, kCommand, kDirectory, kPythonVersion, kRank }; }
namespace thread { enum : uint32_t { kId = 1, kProcess, kTid, kName, kMain }; }
namespace string { enum : uint32_t { kId = 1, kText }; }
namespace function { enum : uint32_t { kId = 1, kKind, kName, kFile, kBuildId, kStart }; }
namespace frame { enum : uint32_t { kId = 1, kFunction, kPosition }; }
namespace stack { enum : uint32_t { kFirstId = 1, kParent, kFrames }; }
namespace sample { enum : uint32_t { kTimeDeltaUs = 1, kThread, kStack, kKind, kWeight,
  kWallExcess, kHoldsGil, kRegion, kDevice, kCalls, kDurationNs, kSpanNs }; }
namespace device { enum : uint32_t {
  kId = 1, kUuid, kName, kFirstNs, kPcBufferBytes, kPcPeriodExponent }; }
namespace progress { enum : uint32_t { kTimeNs = 1, kProcess, kRegion, kCount }; }
namespace statistics { enum : uint32_t {
  kDurationNs = 1, kSamples, kLostSamples, kCutNativeStacks, kCutPythonStacks, kSampledCpuNs,
  kActualCpuNs, kAgentNs, kRecorderCpuNs, kRecorderPeakBytes, kProcesses, kThreads,
  kThreadsMovedToTimer }; }
namespace ending { enum : uint32_t { kExitCode = 1, kSignal, kUnknown }; }
namespace resources { enum : uint32_t {
  kTimeNs = 1, kProcess, kResidentBytes, kCpuNs, kReadBytes, kWrittenBytes, kDiskReadBytes,
  kDiskWrittenBytes, kThrottledNs }; }
// clang-format on
}  // namespace field

}  // namespace sprof::recording
