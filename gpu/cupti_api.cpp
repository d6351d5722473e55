#include "gpu/cupti_api.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "gpu/outbox.h"
#include "gpu/text_buffer.h"

namespace sprof::gpu {
namespace {

constexpr const char* kLibraryNames[] = {"libcupti.so.13", "libcupti.so.12"};

// The file that CUPTI was loaded from, with links resolved.
constinit std::array<char, PATH_MAX> g_path{};

void* open_in(std::string_view root, std::initializer_list<const char*> directories) {
  for (const char* name : kLibraryNames) {
    for (const char* directory : directories) {
      const TextBuffer path("%.*s/%s/%s", static_cast<int>(root.size()), root.data(), directory,
                            name);
      if (void* library = ::dlopen(path.c_str(), RTLD_LAZY)) return library;
    }
  }
  return nullptr;
}

// NVIDIA's wheels lie beside whichever Python extension is using CUDA.
void* open_from_wheels() {
  std::string_view packages;
  ::dl_iterate_phdr(
      [](dl_phdr_info* binary, size_t /*size*/, void* found) {
        constexpr std::string_view kEnding = "-packages/";
        const std::string_view path = binary->dlpi_name;
        const size_t at = path.rfind(kEnding);
        if (at == std::string_view::npos) return 0;
        *static_cast<std::string_view*>(found) = {path.data(), at + kEnding.size() - 1};
        return path.find("cuda", at) != std::string_view::npos ? 1 : 0;
      },
      &packages);
  return packages.empty() ? nullptr
                          : open_in(packages, {"nvidia/cu13/lib", "nvidia/cuda_cupti/lib"});
}

void* open_cupti() {
  if (const char* chosen = std::getenv("SPROF_CUPTI"); chosen != nullptr && *chosen != '\0') {
    return ::dlopen(chosen, RTLD_LAZY);
  }
  for (const char* name : kLibraryNames) {
    if (void* library = ::dlopen(name, RTLD_LAZY | RTLD_NOLOAD)) return library;
  }
  if (void* library = open_from_wheels()) return library;
  for (const char* name : kLibraryNames) {
    if (void* library = ::dlopen(name, RTLD_LAZY)) return library;
  }
  const char* home = std::getenv("CUDA_HOME");
  return open_in(home != nullptr ? home : "/usr/local/cuda", {"extras/CUPTI/lib64", "lib64"});
}

template <typename Function>
bool bind(void* library, const char* name, Function*& function) {
  function = library != nullptr ? reinterpret_cast<Function*>(::dlsym(library, name)) : nullptr;
  return function != nullptr;
}

void bind_driver() {
  void* driver = ::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  // The second version tells the instances of a partitioned GPU apart.
  if (!bind(driver, "cuDeviceGetUuid_v2", g_api.device_uuid)) {
    bind(driver, "cuDeviceGetUuid", g_api.device_uuid);
  }
  bind(driver, "cuDeviceGetCount", g_api.device_count);
  bind(driver, "cuDevicePrimaryCtxGetState", g_api.primary_context_state);
  bind(driver, "cuThreadExchangeStreamCaptureMode", g_api.exchange_capture_mode);
  bind(driver, "cuDeviceGetName", g_api.device_name);
  bind(driver, "cuDeviceGetAttribute", g_api.device_attribute);
  bind(driver, "cuCtxSetCurrent", g_api.set_context);
}

TextBuffer beside_cupti(const char* name) {
  const size_t directory_size = std::string_view(g_path.data()).rfind('/') + 1;
  return TextBuffer("%.*s%s", static_cast<int>(directory_size), g_path.data(), name);
}

}  // namespace

constinit Api g_api;

bool load_cupti() noexcept {
  if (g_api.library != nullptr) return true;
  void* library = open_cupti();
  decltype(&::cuptiGetVersion) get_version = nullptr;
  const auto fail = [] {
    const char* reason = ::dlerror();
    report(Problem::kNoCupti, 0, reason != nullptr ? reason : "not found");
    return false;
  };
  if (!bind(library, "cuptiGetVersion", get_version)) return fail();
  if (get_version(&g_api.version) != CUPTI_SUCCESS || g_api.version < kCuda121) {
    report(Problem::kOldCupti, g_api.version);
    return false;
  }
#define SPROF_BIND(name) \
  if (!bind(library, #name, g_api.name)) return fail();
  SPROF_CUPTI_FUNCTIONS(SPROF_BIND)
#undef SPROF_BIND
  if (Dl_info place{}; ::dladdr(reinterpret_cast<void*>(get_version), &place) == 0 ||
                       ::realpath(place.dli_fname, g_path.data()) == nullptr) {
    g_path[0] = '\0';
  }
  bind_driver();
  g_api.library = library;
  return true;
}

void load_counter_library() noexcept {
  if (g_path[0] != '\0') ::dlopen(beside_cupti("libnvperf_host.so").c_str(), RTLD_LAZY);
}

bool can_sample_while_tracing() noexcept {
  if (g_api.version != kCuda128) return g_api.version >= kCuda129;
  // Update 1 kept the number. A toolkit shows it in the file's name, and a wheel in its record.
  const TextBuffer wheel = beside_cupti("../../../nvidia_cuda_cupti_cu12-12.8.90.dist-info");
  return std::string_view(g_path.data()).ends_with(".so.2025.1.1") ||
         ::access(wheel.c_str(), F_OK) == 0;
}

bool check(CUptiResult result, const char* call, Problem problem) noexcept {
  if (result == CUPTI_SUCCESS) return true;
  const char* name = nullptr;
  if (g_api.usable.load()) g_api.cuptiGetResultString(result, &name);
  report(problem, result,
         TextBuffer("%s: %s, error %d", call, name != nullptr ? name : "failed", result).view());
  return false;
}

}  // namespace sprof::gpu
