#include "sampler/sources/perf/events.h"

#include <perfmon/pfmlib.h>

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "sampler/protocol/perf_attributes.h"
#include "sampler/sources/perf/perf_buffer.h"

namespace sprof::sampler {
namespace {

constexpr uint64_t kTrialPeriodNs = 100 * kNsPerMs;

// libpfm4's pfm_perf_encode_arg_t. Its header brings a perf_event_attr that clashes with Linux's.
struct EncodingRequest {
  perf_event_attr* attributes;
  char** full_name;
  size_t size;
  int index, cpu, flags, padding;
};

void start_libpfm() {
  static const int result = pfm_initialize();
  if (result != PFM_SUCCESS) throw Error("libpfm4 cannot start: {}", pfm_strerror(result));
}

bool is_hardware(const agent::EventCode& code) {
  return code.type != PERF_TYPE_SOFTWARE && code.type != PERF_TYPE_TRACEPOINT;
}

bool happens_only_in_system_mode(const agent::EventCode& code) {
  constexpr uint64_t kCgroupSwitches = 11;
  return code.type == PERF_TYPE_TRACEPOINT ||
         (code.type == PERF_TYPE_SOFTWARE &&
          (code.config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
           code.config == PERF_COUNT_SW_CPU_MIGRATIONS || code.config == kCgroupSwitches));
}

std::string paranoia() {
  return std::string(trim(read_file("/proc/sys/kernel/perf_event_paranoid").value_or("")));
}

std::string lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  return text;
}

// libpfm4 describes perf's events by the names of their constants.
std::string describe_constant(std::string_view constant) {
  if (constant.ends_with("PAGE_FAULTS")) return "Touches of memory that was not yet mapped";
  if (constant.ends_with("PAGE_FAULTS_MIN")) return "Page faults that needed no disk";
  if (constant.ends_with("PAGE_FAULTS_MAJ")) return "Page faults that read from disk";
  if (!constant.starts_with("PERF_COUNT_")) return std::string(constant);
  std::string words = lower_case(std::string(constant.substr(std::strlen("PERF_COUNT_SW_"))));
  std::ranges::replace(words, '_', ' ');
  words[0] = static_cast<char>(std::toupper(words[0]));
  return words;
}

EventListing describe_event(const pfm_pmu_info_t& pmu, const pfm_event_info_t& info) {
  const bool generic = pmu.type == PFM_PMU_TYPE_OS_GENERIC;
  const std::string prefix = generic ? "" : std::string(pmu.name) + "::";
  EventListing listing{generic ? lower_case(info.name) : prefix + info.name,
                       describe_constant(info.desc != nullptr ? info.desc : ""),
                       !generic,
                       {}};
  for (int i = 0; i < info.nattrs; ++i) {
    pfm_event_attr_info_t attribute{};
    attribute.size = sizeof(attribute);
    if (pfm_get_event_attr_info(info.idx, i, PFM_OS_PERF_EVENT, &attribute) == PFM_SUCCESS &&
        attribute.type == PFM_ATTR_UMASK) {
      listing.variants.emplace_back(attribute.name);
    }
  }
  return listing;
}

}  // namespace

bool names_cpu_time(const std::string& name) {
  const std::string lower = lower_case(name);
  return lower == "cpu-clock" || lower == "task-clock" || lower == "perf_count_sw_cpu_clock" ||
         lower == "perf_count_sw_task_clock";
}

Event resolve_event(const std::string& name) {
  start_libpfm();
  perf_event_attr attributes{};
  attributes.size = sizeof(attributes);
  EncodingRequest request{&attributes, nullptr, sizeof(EncodingRequest), 0, 0, 0, 0};
  const int result = pfm_get_os_event_encoding(name.c_str(), PFM_PLM3, PFM_OS_PERF_EVENT, &request);
  if (result == PFM_ERR_NOTFOUND || contains(name, ",")) {
    throw Error("unknown event '{}'. `sprof list` shows the events of this machine; -e takes one.",
                name);
  }
  if (result != PFM_SUCCESS) {
    throw Error("cannot use the event '{}': {}. `sprof list` shows each event's variants.", name,
                pfm_strerror(result));
  }
  Event event{name, {attributes.type, attributes.config, attributes.config1, attributes.config2}};
  event.in_system_mode = attributes.exclude_kernel == 0 || happens_only_in_system_mode(event.code);
  event.excludes_user = attributes.exclude_user != 0;
  return event;
}

int try_sampling(const Event& event) {
  perf_event_attr attributes = counted_event_attributes(event.code, kTrialPeriodNs);
  attributes.exclude_kernel = event.in_system_mode ? 0 : 1;
  attributes.exclude_user = event.excludes_user ? 1 : 0;
  return open_perf_event(attributes, 0) ? 0 : errno;
}

void require_event(const Event& event) {
  const int error = try_sampling(event);
  if (error == 0) return;
  if (is_hardware(event.code) && (error == ENOENT || error == EOPNOTSUPP || error == ENODEV)) {
    throw Error(
        "cannot count '{}': this machine has no hardware counter (PMU) for it, as is usual in a "
        "virtual machine. Leave out -e to sample CPU time, or pick an event from `sprof list`.",
        event.name);
  }
  if (event.in_system_mode && error == EACCES) {
    throw Error(
        "cannot count '{}': it is counted in the kernel, which needs root, CAP_PERFMON or "
        "kernel.perf_event_paranoid of at most 1 (it is {}).",
        event.name, paranoia());
  }
  throw Error("cannot count '{}': {}. Leave out -e to sample CPU time.", event.name,
              explain_perf_error(error));
}

std::vector<EventListing> list_events() {
  start_libpfm();
  std::vector<EventListing> listings;
  // A newer library than the header may know more PMUs.
  constexpr int kMostPmus = 4 * PFM_PMU_MAX;
  for (int id = PFM_PMU_NONE; id < kMostPmus; ++id) {
    pfm_pmu_info_t pmu{};
    pmu.size = sizeof(pmu);
    if (pfm_get_pmu_info(static_cast<pfm_pmu_t>(id), &pmu) != PFM_SUCCESS || pmu.is_present == 0 ||
        pmu.type == PFM_PMU_TYPE_UNCORE) {
      continue;
    }
    for (int index = pmu.first_event; index != -1; index = pfm_get_event_next(index)) {
      pfm_event_info_t info{};
      info.size = sizeof(info);
      if (pfm_get_event_info(index, PFM_OS_PERF_EVENT, &info) != PFM_SUCCESS) continue;
      // perf's events are listed by their short names, which libpfm4 has as aliases. Tracepoints
      // are left out: there are thousands, and trying each takes tens of milliseconds.
      const std::string_view name = info.name;
      const bool is_tracepoint = pmu.type == PFM_PMU_TYPE_OS_GENERIC && info.code == ~0ULL;
      if (!name.starts_with("PERF_COUNT_") && !is_tracepoint && name != "r0000") {
        listings.push_back(describe_event(pmu, info));
      }
    }
  }
  return listings;
}

std::string explain_perf_error(int error) {
  const std::string level = paranoia();
  if (error == ENOSYS || level.empty()) return "this kernel or sandbox does not offer them";
  if (error != EACCES && error != EPERM) return errno_text(error);
  if (leading_number(level) > 2) return "kernel.perf_event_paranoid is " + level;
  return "a seccomp filter or security policy forbids them, as in most containers";
}

}  // namespace sprof::sampler
