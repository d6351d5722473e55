// What starting a recording takes, whether the job is ours or we attach to it.
#pragma once

#include "sampler/launch/output_file.h"
#include "sampler/recorder/record_loop.h"
#include "sampler/recorder/recorder.h"

namespace sprof::sampler {

[[nodiscard]] recording::Session describe_session(const std::vector<std::string>& command,
                                                  const RecordOptions& options,
                                                  const SamplingPlan& plan);

// A job that we start has our environment, but one that we attach to has its own.
[[nodiscard]] recording::Masker make_masker(std::optional<int> attached_pid);

// Throws Error if the file takes no data.
[[nodiscard]] recording::Writer open_writer(OutputFile& output,
                                            const std::vector<std::string>& command,
                                            const RecordOptions& options, const SamplingPlan& plan,
                                            std::optional<int> attached_pid = {});

// Counted from now.
[[nodiscard]] Window window_for(const RecordOptions& options);
[[nodiscard]] agent::Config configure_agent(const SamplingPlan& plan,
                                            const AgentListener& listener);

}  // namespace sprof::sampler
