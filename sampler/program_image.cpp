#include "sampler/program_image.h"

#include <algorithm>

#include "base/clock.h"
#include "sampler/outside/remote_memory.h"

namespace sprof::sampler {
namespace {

// Reading a large process's maps takes milliseconds, and contends with its own mmap calls.
constexpr uint64_t kMapsIntervalNs = kNsPerSecond;
constexpr uint64_t kPerfMapIntervalNs = 10 * kNsPerMs;

int inner_pid_of(int pid) {
  const auto status = read_status(pid);
  return status ? status->inner_tid : pid;
}

std::string perf_map_path(int pid) {
  const int inner_pid = inner_pid_of(pid);
  const std::string path = "/tmp/perf-" + std::to_string(inner_pid) + ".map";
  return inner_pid == pid ? path : proc_path(pid, "root") + path;
}

std::optional<uint64_t> load_bias(const symbolizer::ElfFile& file, const MapsEntry& entry) {
  for (const Elf64_Phdr& segment : file.segments()) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
        entry.offset + kPageSize > segment.p_offset &&
        entry.offset < segment.p_offset + segment.p_filesz) {
      return entry.start - entry.offset + segment.p_offset - segment.p_vaddr;
    }
  }
  return std::nullopt;
}

}  // namespace

ProgramImage::ProgramImage(int pid) : jit_lines(pid), pid_(pid), perf_map_(perf_map_path(pid)) {
  modules.is_generated_code = [this](uint64_t address) { return is_generated_code(address); };
}

std::optional<python::Interpreter> ProgramImage::load_from_outside(symbolizer::ModuleCache& cache,
                                                                   bool only_missing) {
  const std::vector<MapsEntry> entries = read_maps(pid_);
  if (entries.empty()) return std::nullopt;
  // Never one of the agent's, whose next list thus replaces these.
  generation_ = (generation_ + 1) | 1ULL << 63;
  std::optional<python::Interpreter> found;
  RemoteMemory memory(pid_);
  for (const MapsEntry& entry : entries) {
    const bool is_vdso = entry.path == "[vdso]";
    if (!entry.executable || (!is_vdso && !entry.path.starts_with('/')) ||
        (only_missing && modules.find(entry.start) != nullptr)) {
      continue;
    }
    std::shared_ptr<symbolizer::Module> module =
        is_vdso ? cache.vdso() : cache.get({entry.path, "", 0}, pid_);
    const symbolizer::ElfFile* file = module->file();
    const auto bias = file != nullptr ? load_bias(*file, entry) : std::nullopt;
    if (bias && !(found && found->readable())) {
      const auto segments = file->segments();
      const auto dynamic = std::ranges::find(segments, PT_DYNAMIC, &Elf64_Phdr::p_type);
      if (const auto python =
              dynamic != segments.end()
                  ? python::detect_interpreter(memory, *bias, *bias + dynamic->p_vaddr)
                  : std::nullopt) {
        found = python;
      }
    }
    modules.add({entry.start, entry.end, bias.value_or(entry.start - entry.offset),
                 std::move(module), generation_});
  }
  if (!only_missing) modules.keep_only(generation_);
  if (!only_missing || !interpreter.readable()) interpreter = found.value_or(python::Interpreter{});
  return found;
}

const symbolizer::PerfMap::Entry* ProgramImage::generated_function(uint64_t address) {
  if (const uint64_t now = monotonic_ns(); now >= next_perf_map_read_ns_) {
    perf_map_.refresh();
    next_perf_map_read_ns_ = now + kPerfMapIntervalNs;
  }
  return perf_map_.find(address);
}

bool ProgramImage::is_generated_code(uint64_t address) {
  constexpr uint64_t kLowestMapping = 64 * kKiB;
  constexpr uint64_t kUserSpaceEnd = 1ULL << 47;
  if (address < kLowestMapping || address >= kUserSpaceEnd) return false;
  const auto is_known = [&] {
    return std::ranges::any_of(executable_ranges_, [&](const auto& range) {
      return range.first <= address && address < range.second;
    });
  };
  if (is_known() || generated_function(address) != nullptr) return true;
  if (const uint64_t now = monotonic_ns(); now >= next_maps_read_ns_) {
    next_maps_read_ns_ = now + kMapsIntervalNs;
    const std::vector<MapsEntry> entries = read_maps(pid_);
    if (!entries.empty()) executable_ranges_.clear();
    for (const MapsEntry& entry : entries) {
      if (entry.executable && modules.find(entry.start) == nullptr) {
        executable_ranges_.emplace_back(entry.start, entry.end);
      }
    }
  }
  return is_known();
}

}  // namespace sprof::sampler
