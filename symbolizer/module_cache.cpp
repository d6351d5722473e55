#include "symbolizer/module_cache.h"

#include <sys/resource.h>

#include <set>

#include "base/files.h"
#include "base/hash.h"
#include "base/text.h"

namespace sprof::symbolizer {
namespace {

constexpr size_t kMaxUnusedModules = 256;
constexpr size_t kMaxCachedSites = 100'000;
constexpr uint64_t kMaxResidentFileBytes = 24 * kMiB;

bool matches(const ElfFile& file, const ModuleIdentity& identity) {
  return (identity.build_id.empty() || identity.build_id == file.build_id()) &&
         (identity.program_headers_hash == 0 ||
          identity.program_headers_hash == hash_bytes(std::as_bytes(file.segments())));
}

uint64_t resident_file_bytes() {
  const std::string sizes = read_file("/proc/self/statm").value_or("");
  std::string_view rest = sizes;
  take_word(rest);
  take_word(rest);
  return leading_number(rest) * kPageSize;
}

}  // namespace

std::shared_ptr<Module> ModuleCache::get(const ModuleIdentity& identity, int pid) {
  std::shared_ptr<Module>& module = modules_[identity];
  // Without a build id, only the file itself tells a rebuilt library from the one we know.
  const bool may_be_stale = identity.build_id.empty() || (module && module->file() == nullptr);
  if (module && !may_be_stale) return module;

  std::unique_ptr<ElfFile> file;
  for (const std::string& root : {"/proc/" + std::to_string(pid) + "/root", std::string()}) {
    file = ElfFile::open(root + identity.path);
    if (file && matches(*file, identity)) break;
    file.reset();
  }
  if (module && !file) return module;
  // The agent and /proc/PID/maps describe one file in different ways.
  for (const auto& [other_identity, other] : modules_) {
    if (file && other && other->is_of(*file)) return module = other;
  }
  std::string build_id = file ? file->build_id() : identity.build_id;
  module = std::make_shared<Module>(identity.path, std::move(build_id), std::move(file));
  return module;
}

std::shared_ptr<Module> ModuleCache::vdso() {
  if (!vdso_) vdso_ = std::make_shared<Module>("[vdso]", "", ElfFile::own_vdso());
  return vdso_;
}

void ModuleCache::limit_memory() {
  // Everything that grows here first causes page faults, and asking for their count is cheap.
  constexpr uint64_t kFaultsBetweenChecks = 16;
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  const auto faults = static_cast<uint64_t>(usage.ru_minflt + usage.ru_majflt);
  if (faults - faults_at_last_check_ < kFaultsBetweenChecks) return;
  faults_at_last_check_ = faults;

  size_t sites = 0;
  std::map<const Module*, long> own_references;
  for (const auto& [identity, module] : modules_) {
    if (++own_references[module.get()] == 1) sites += module->cached_sites();
  }
  std::set<const Module*> unused;
  for (const auto& [identity, module] : modules_) {
    if (module.use_count() == own_references[module.get()]) unused.insert(module.get());
  }
  if (unused.size() > kMaxUnusedModules) {
    std::erase_if(modules_,
                  [&](const auto& entry) { return unused.count(entry.second.get()) != 0; });
  }
  const bool too_resident = resident_file_bytes() > resident_after_drop_ + kMaxResidentFileBytes;
  for (const auto& [identity, module] : modules_) {
    if (sites > kMaxCachedSites) module->forget_sites();
    if (too_resident) module->drop_resident_pages();
  }
  if (too_resident) resident_after_drop_ = resident_file_bytes();
}

}  // namespace sprof::symbolizer
