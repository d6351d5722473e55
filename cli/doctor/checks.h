// Each of these tries the thing itself. Settings are read only to explain a refusal.
#pragma once

#include <string>
#include <vector>

#include "cli/doctor/check.h"
#include "cli/doctor/child.h"

namespace sprof::cli::doctor {

// Perf events, system frames and hardware counters.
[[nodiscard]] std::vector<Check> check_perf();

// Reading a child's waits, attaching to any process, and attaching to one that allows it.
[[nodiscard]] std::vector<Check> check_tracing();

// Whether the agent gets samples from a program to a recording.
[[nodiscard]] Check check_recording(const ScratchFolder& scratch);

struct PythonCheck {
  Check check;
  std::vector<std::string> module_folders{};
};

// An empty `program` means the Python on PATH.
[[nodiscard]] PythonCheck check_python(const std::string& program, const ScratchFolder& scratch);

// sprof's GPU library, the driver, CUPTI and the permission to read counters.
[[nodiscard]] std::vector<Check> check_gpu(const std::vector<std::string>& python_folders,
                                           const ScratchFolder& scratch);

// The jobs that the checks record, as `sprof doctor --act-as NAME`.
void spin_briefly();
void open_gpu();

}  // namespace sprof::cli::doctor
