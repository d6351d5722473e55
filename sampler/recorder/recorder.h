#pragma once

#include <functional>
#include <string>
#include <vector>

#include "recording/records.h"
#include "sampler/recorder/stall_watch.h"
#include "sampler/sources/perf/sampling_plan.h"

namespace sprof::sampler {

struct RecordResult;

struct RecordOptions {
  std::vector<std::string> command;
  std::string output = "sprof.data";
  double frequency_hz = 99;
  std::string event;
  SourceChoice source = SourceChoice::kAuto;
  std::string gpu = "auto";
  uint64_t delay_ns = 0;
  std::optional<uint64_t> duration_ns;
  std::optional<uint64_t> max_size;
  std::string sprof_version;
  // Shows the user something that affects the profile.
  std::function<void(const std::string&)> notify;
  // Shows the user that recording has stopped early, or goes to another file.
  std::function<void(const std::string&)> warn;
  // What it returns goes to `notify`. It may be empty, and must not throw.
  ExplainStall explain_stall;
  // Called when the file is complete, which may be before the job ends.
  std::function<void(const RecordResult&)> on_complete;
};

struct RecordResult {
  recording::Ending ending;
  recording::Statistics statistics;
  uint64_t file_size = 0;
  std::string output;          // Not the one asked for, if something else has taken that name.
  bool has_stalled = false;    // Its steps had stopped a while before the end.
  bool lacked_memory = false;  // A request was refused, or a process died without a word.
};

// Runs the command to its end, and records it. Throws Error or LaunchError only before it starts.
recording::Ending record(const RecordOptions& options);

}  // namespace sprof::sampler
