#include "sampler/gpu/setup.h"

#include <re2/re2.h>
#include <unistd.h>

#include <filesystem>
#include <random>

#include "base/error.h"
#include "base/files.h"
#include "sampler/protocol/gpu_messages.h"

namespace sprof::sampler {
namespace {

constexpr const char* kInjectionVariable = "CUDA_INJECTION64_PATH";

std::string find_obstacle(const std::string& library) {
  // An outer sprof gives way, as it does with its agent.
  if (const char* other = std::getenv(kInjectionVariable);
      other != nullptr && *other != '\0' &&
      !std::string_view(other).ends_with(gpu::kLibraryFileName)) {
    return fmt::format("{} already names another tool, {}; unset it", kInjectionVariable, other);
  }
  if (::access(library.c_str(), R_OK) != 0) {
    return "this sprof was built without CUPTI's headers; build it with scripts/demo, which "
           "fetches them";
  }
  return {};
}

void check_tuning() {
  const auto check = [](const char* name, const char* pattern, const char* expected) {
    const char* value = std::getenv(name);
    if (value == nullptr || *value == '\0' || RE2::FullMatch(value, pattern)) return;
    throw Error("{}={} is not valid. Give {}, or unset it.", name, value, expected);
  };
  check("SPROF_GPU_PC_PERIOD", "[5-9]|[12][0-9]|3[01]", "a number from 5 to 31");
  check("SPROF_GPU_PC_BUFFER_MIB", "[1-9][0-9]{0,2}|[1-3][0-9]{3}", "a number from 1 to 3999");
  check("SPROF_GPU_PARTS", "(kernels|stacks|pc)(,(kernels|stacks|pc))*",
        "some of kernels,stacks,pc");
}

std::string name_cubin_directory() {
  std::error_code unusable;
  const std::filesystem::path parent =
      std::filesystem::absolute(std::filesystem::temp_directory_path(unusable), unusable);
  std::random_device random;
  return fmt::format("{}/sprof-cubins-{:08x}{:08x}", parent.empty() ? "/tmp" : parent.native(),
                     random(), random());
}

}  // namespace

GpuSetup::GpuSetup(std::string mode) : mode_(std::move(mode)) {
  if (mode_ == "off") return;
  check_tuning();
  const std::string library = installed_path(gpu::kLibraryFileName);
  obstacle_ = find_obstacle(library);
  if (!obstacle_.empty() && is_explicit()) throw Error("--gpu {}: {}.", mode_, obstacle_);
  if (!obstacle_.empty()) return;
  library_ = library;
  cubin_directory_ = name_cubin_directory();
}

GpuSetup::~GpuSetup() {
  std::error_code absent;
  if (!cubin_directory_.empty()) std::filesystem::remove_all(cubin_directory_, absent);
}

void GpuSetup::extend(std::vector<std::string>& environment) const {
  std::erase_if(environment, [&](std::string_view entry) {
    const std::string_view name = entry.substr(0, entry.find('='));
    return name == gpu::kModeVariable || name == gpu::kCubinDirectoryVariable ||
           (name == kInjectionVariable &&
            (!library_.empty() || entry.ends_with(gpu::kLibraryFileName)));
  });
  if (library_.empty()) return;
  environment.push_back(fmt::format("{}={}", kInjectionVariable, library_));
  environment.push_back(fmt::format("{}={}", gpu::kModeVariable, mode_));
  environment.push_back(fmt::format("{}={}", gpu::kCubinDirectoryVariable, cubin_directory_));
}

bool has_nvidia_driver() {
  // The second is WSL's.
  return ::access("/dev/nvidiactl", F_OK) == 0 || ::access("/dev/dxg", F_OK) == 0;
}

}  // namespace sprof::sampler
