#pragma once

#include <string>
#include <vector>

namespace sprof::sampler {

// Prepares a job to load sprof's GPU library when it initializes CUDA, and cleans up after it.
class GpuSetup {
 public:
  // `mode` is "auto", "off", "time" or "pc". Throws Error if an explicit one cannot be had.
  explicit GpuSetup(std::string mode);
  GpuSetup(const GpuSetup&) = delete;
  GpuSetup& operator=(const GpuSetup&) = delete;
  ~GpuSetup();

  void extend(std::vector<std::string>& environment) const;

  [[nodiscard]] bool is_explicit() const { return mode_ == "time" || mode_ == "pc"; }
  [[nodiscard]] const std::string& mode() const { return mode_; }
  [[nodiscard]] const std::string& cubin_directory() const { return cubin_directory_; }
  // Why a job that does use a GPU will not have it covered; empty if it will.
  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }

 private:
  std::string mode_;
  std::string library_;  // Empty if it is not to be loaded.
  std::string cubin_directory_;
  std::string obstacle_;
};

[[nodiscard]] bool has_nvidia_driver();

}  // namespace sprof::sampler
