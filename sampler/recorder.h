#pragma once

#include <functional>
#include <string>
#include <vector>

#include "recording/records.h"
#include "sampler/sampling_plan.h"

namespace sprof::sampler {

struct RecordOptions {
  std::vector<std::string> command;
  std::string output = "sprof.data";
  double frequency_hz = 99;
  std::string event;
  SourceChoice source = SourceChoice::kAuto;
  std::string sprof_version;
  // Shows the user something that affects the profile.
  std::function<void(const std::string&)> notify;
  // Shows the user that recording has stopped early.
  std::function<void(const std::string&)> warn;
};

struct RecordResult {
  recording::Ending ending;
  recording::Statistics statistics;
  uint64_t file_size = 0;
  bool complete = false;
};

// Runs the command and records it to its end. Throws Error or LaunchError only before it starts.
RecordResult record(const RecordOptions& options);

}  // namespace sprof::sampler
