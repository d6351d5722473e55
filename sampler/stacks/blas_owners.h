#pragma once

#include <map>

#include "sampler/protocol/messages.h"
#include "sampler/stacks/stack_resolver.h"

namespace sprof::sampler {

// Decides for which of the agent's candidates a worker of OpenBLAS works; see
// agent/capture/blas_callers.h. Its stack must show it to be inside OpenBLAS, and either it is the
// only such thread, or the only one that holds the very job that the worker runs.
class BlasOwners {
 public:
  struct Owner {
    recording::HeldStack stack;  // Down to the call into OpenBLAS.
    std::string region;
  };

  BlasOwners(StackResolver& resolver, ProgramImage& image) : resolver_(resolver), image_(image) {}

  // A worker's candidates come just before its sample.
  void add_candidate(const agent::SampleMessage& message, RawStack raw, std::string region);
  // With an owner, sets where on `raw` the work begins.
  [[nodiscard]] std::optional<Owner> take(const agent::SampleMessage& message, RawStack& raw);

 private:
  // An entry of a queue on a caller's stack.
  struct Job {
    uint64_t address;
    symbolizer::RuntimeAddress routine;
    uint64_t arguments;
  };
  struct Caller {
    Owner owner;
    std::vector<Job> jobs;
    bool may_have_rivals;  // That the agent did not send.
  };

  // These two go by `frames_`.
  [[nodiscard]] std::vector<Job> find_jobs(const symbolizer::StackCopy& stack) const;
  [[nodiscard]] bool runs_job_of(const Caller& caller, const RawStack& worker) const;
  [[nodiscard]] std::optional<Registers> find_open_call(const symbolizer::StackCopy& stack);
  [[nodiscard]] bool leads_to_root(const Registers& registers, const symbolizer::StackCopy& stack);

  StackResolver& resolver_;
  ProgramImage& image_;
  std::map<uint32_t, std::vector<Caller>> by_worker_;
  std::vector<symbolizer::NativeFrame> frames_;
};

}  // namespace sprof::sampler
