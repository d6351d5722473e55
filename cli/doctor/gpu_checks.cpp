// NVIDIA's libraries are loaded only in child processes: libcupti 13.2 crashes without a driver.
#include <dlfcn.h>
#include <unistd.h>

#include <array>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/remedies.h"
#include "report/loading/loader.h"
#include "sampler/gpu/nvml_link.h"
#include "sampler/gpu/problems.h"
#include "sampler/protocol/cupti_versions.h"
#include "sampler/protocol/gpu_messages.h"

namespace sprof::cli::doctor {
namespace {

constexpr const char* kNoGpuProfile = "GPU kernels and their times. The CPU is still profiled";

class Library {
 public:
  explicit Library(const std::string& name) : handle_(::dlopen(name.c_str(), RTLD_LAZY)) {
    if (handle_ == nullptr) throw Error("{}", ::dlerror());
  }

  // For a function that returns zero or an error code.
  template <typename... Arguments>
  void call(const char* name, Arguments... arguments) const {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(::dlsym(handle_, name));
    if (function == nullptr) throw Error("the library has no {}", name);
    if (const int code = function(arguments...)) throw Error("{} gave error {}", name, code);
  }

 private:
  void* handle_;
};

std::string describe_driver() {
  const Library driver("libcuda.so.1");
  int version = 0;
  int count = 0;
  int device = 0;
  std::array<char, 256> name{};
  driver.call("cuInit", 0U);
  driver.call("cuDriverGetVersion", &version);
  driver.call("cuDeviceGetCount", &count);
  driver.call("cuDeviceGet", &device, 0);
  driver.call("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), device);
  return fmt::format("for CUDA {}.{}, with {} x {}", version / 1000, version % 1000 / 10, count,
                     name.data());
}

std::string explain_no_driver(const std::string& failure) {
  constexpr std::pair<int, const char*> kCauses[] = {
      {34, "the libcuda.so.1 that is found is a toolkit's stub, and no driver"},
      {100, "it sees no GPU"},
      {803, "libcuda.so.1 and the kernel's module are of different versions"}};
  if (contains(failure, "libcuda.so.1: cannot open")) return "there is no libcuda.so.1";
  for (const auto& [code, cause] : kCauses) {
    if (failure.ends_with(fmt::format("gave error {}", code)))
      return fmt::format("{} ({})", cause, failure);
  }
  return failure;
}

Check check_library() {
  const Check check{.name = "GPU support", .lost = kNoGpuProfile};
  const std::string path = installed_path(gpu::kLibraryFileName);
  if (::access(path.c_str(), R_OK) == 0) return check.ok("built in");
  return check.missing("this sprof was built without CUPTI's headers",
                       {"install sprof with pip, or build it with scripts/demo; both fetch them"});
}

Check check_driver() {
  const Check check{.name = "NVIDIA driver", .lost = kNoGpuProfile};
  const Outcome driver = try_in_child(describe_driver);
  if (driver.succeeded) return check.ok(driver.text);
  return check.missing(
      explain_no_driver(driver.text),
      {"if this machine has a GPU, install its driver, and check nvidia-smi and "
       "CUDA_VISIBLE_DEVICES",
       "docker run --gpus all", "give the container resources: {limits: {nvidia.com/gpu: 1}}"});
}

// In the order in which the GPU library looks, from within a job of that Python.
std::string find_cupti(const std::vector<std::string>& python_folders) {
  if (const char* chosen = std::getenv("SPROF_CUPTI"); chosen != nullptr && *chosen != '\0') {
    return chosen;
  }
  std::vector<std::string> folders;
  for (const std::string& folder : python_folders) {
    folders.push_back(folder + "/nvidia/cu13/lib/");
    folders.push_back(folder + "/nvidia/cuda_cupti/lib/");
  }
  folders.emplace_back();  // The loader's path.
  const char* home = std::getenv("CUDA_HOME");
  for (const char* folder : {"/extras/CUPTI/lib64/", "/lib64/"}) {
    folders.push_back(std::string(home != nullptr ? home : "/usr/local/cuda") + folder);
  }
  for (const std::string& folder : folders) {
    for (const char* name : {"libcupti.so.13", "libcupti.so.12"}) {
      const auto load = [&] {
        return std::string(::dlopen(name, RTLD_LAZY) != nullptr ? name : "");
      };
      if (folder.empty() ? try_in_child(load).text == name
                         : ::access((folder + name).c_str(), R_OK) == 0) {
        return folder + name;
      }
    }
  }
  return {};
}

Check check_cupti(const std::string& path, bool has_driver) {
  const Check check{.name = "CUPTI", .lost = kNoGpuProfile};
  const Remedy install{
      "pip install nvidia-cuda-cupti (nvidia-cuda-cupti-cu12 for CUDA 12), or name a libcupti in "
      "SPROF_CUPTI"};
  if (path.empty()) {
    return has_driver ? check.missing("found no libcupti", install)
                      : check.untried("there is none, nor a driver to use it with");
  }
  const Outcome asked = try_in_child([&] {
    uint32_t version = 0;
    Library(path).call("cuptiGetVersion", &version);
    return std::to_string(version);
  });
  if (!asked.succeeded) {
    const std::string why = fmt::format("{} gave no version: {}", path, asked.text);
    if (has_driver) return check.missing(why, install);
    return check.untried(asked.crashed ? path + " is there, but needs a GPU and its driver" : why);
  }
  const uint64_t version = leading_number(asked.text);
  const std::string found = fmt::format("version {}, {}", version, path);
  if (version < gpu::kCuda121) {
    return check.missing(found + ", is older than that of CUDA 12.1",
                         {"use a PyTorch built for CUDA 12.1 or later"});
  }
  if (version != gpu::kCuda130) return check.ok(found);
  return check.ok(found + ". It loses a run's last records; nvidia-cuda-cupti 13.0.85 does not");
}

// Records a job that opens the GPU, so the GPU library itself tries to start PC sampling.
Check check_counters(const std::string& cupti, const ScratchFolder& scratch) {
  const Check check{
      .name = "GPU counters",
      .lost = "lines and stall reasons inside kernels. Kernel times need no counters"};
  const std::string file = scratch.file("gpu.data");
  const Outcome run = run_sprof({"record", "-q", "--gpu", "pc", "-o", file, "--",
                                 read_link("/proc/self/exe"), "doctor", "--act-as", "gpu-user"},
                                {"SPROF_CUPTI=" + cupti});
  if (!run.succeeded) return check.missing(run.text, {"record with --gpu time"});
  const report::Profile profile = report::load_profile({file}, {});
  for (const std::string& notice : profile.recordings.front().notices) {
    if (notice == sampler::describe_problem(gpu::Problem::kPcNoPermission, 0, "")) {
      return check.missing(
          "the driver keeps them for administrators",
          add_capabilities({"SYS_ADMIN"},
                           "echo options nvidia NVreg_RestrictProfilingToAdminUsers=0 | sudo tee "
                           "/etc/modprobe.d/nvidia-profiling.conf; then reboot"));
    }
    // Such a notice ends in its remedy.
    const size_t remedy = std::min(notice.find(". "), notice.find("; "));
    const bool is_a_failure = contains(notice, "no lines or stall") ||
                              contains(notice, "the GPU is not profiled") ||
                              contains(notice, "GPU profiling ended");
    if (is_a_failure && remedy != std::string::npos) {
      return check.missing(notice.substr(0, remedy), {notice.substr(remedy + 2)});
    }
  }
  if (profile.gpu.devices.empty() || profile.gpu.devices[0].record.pc_period_exponent == 0) {
    return check.missing("PC sampling did not start", {"record with --gpu time"});
  }
  return check.ok("PC sampling started on the first GPU");
}

std::string first_uuid() {
  const Library driver("libcuda.so.1");
  int device = 0;
  std::array<uint8_t, 16> uuid{};
  driver.call("cuInit", 0U);
  driver.call("cuDeviceGet", &device, 0);
  driver.call("cuDeviceGetUuid_v2", uuid.data(), device);
  return sampler::uuid_text(uuid);
}

std::string list_readings(const sampler::nvml::Reply& reply) {
  const std::pair<bool, const char*> readings[] = {
      {reply.state.memory_used_bytes.has_value(), "memory"},
      {reply.state.sm_clock_mhz.has_value(), "clocks"},
      {reply.state.clock_reasons.has_value(), "throttling"},
      {reply.state.power_mw.has_value(), "power"},
      {reply.state.temperature_c.has_value(), "temperature"},
      {reply.state.utilization.has_value(), "utilization"},
      {reply.process_count.has_value(), "processes"}};
  std::string text;
  for (const auto& [is_there, name] : readings) {
    if (is_there) text += fmt::format("{}{}", text.empty() ? " with " : ", ", name);
  }
  return text;
}

Check check_nvml(bool has_driver) {
  const Check check{
      .name = "NVML",
      .lost = "the GPU's memory, clocks and power, and whether it is throttled or shared"};
  if (!has_driver) return check.untried("it needs the driver");
  if (sampler::nvml_is_turned_off()) return check.untried("SPROF_NVML is off");
  const Outcome uuid = try_in_child(first_uuid);
  if (!uuid.succeeded) return check.untried("the driver gave no UUID: " + uuid.text);
  // With no job running, NVML may first have to start the GPUs.
  sampler::NvmlLink link(60 * kNsPerSecond);
  link.watch(1, uuid.text);
  for (constexpr timespec kNap = to_timespec(10 * kNsPerMs);; ::nanosleep(&kNap, nullptr)) {
    if (const auto reply = link.take())
      return check.ok("it answers for the first GPU" + list_readings(*reply));
    link.check_for_silence();
    if (const auto& trouble = link.trouble())
      return check.missing(trouble->cause, {trouble->remedy});
  }
}

}  // namespace

void open_gpu() {
  const Library driver("libcuda.so.1");
  int device = 0;
  void* context = nullptr;
  driver.call("cuInit", 0U);
  driver.call("cuDeviceGet", &device, 0);
  driver.call("cuDevicePrimaryCtxRetain", &context, device);
  driver.call("cuCtxSetCurrent", context);
  driver.call("cuCtxSynchronize");
}

std::vector<Check> check_gpu(const std::vector<std::string>& python_folders,
                             const ScratchFolder& scratch) {
  const Check driver = check_driver();
  const std::string cupti = find_cupti(python_folders);
  std::vector<Check> checks = {check_library(), driver,
                               check_cupti(cupti, driver.status == Status::kOk)};
  const bool can_try =
      std::ranges::all_of(checks, [](const Check& check) { return check.status == Status::kOk; });
  checks.push_back(can_try ? check_counters(cupti, scratch)
                           : Check{"GPU counters"}.untried("they need the three above"));
  checks.push_back(check_nvml(driver.status == Status::kOk));
  return checks;
}

}  // namespace sprof::cli::doctor
