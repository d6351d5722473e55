#include "symbolizer/binary_cache.h"

#include <sys/resource.h>

#include <set>

#include "base/files.h"
#include "base/hash.h"
#include "base/text.h"

namespace sprof::symbolizer {
namespace {

constexpr size_t kMaxUnusedBinaries = 256;
constexpr size_t kMaxCachedSites = 100'000;
constexpr uint64_t kMaxResidentFileBytes = 24 * kMiB;

bool matches(const ElfFile& file, const BinaryIdentity& identity) {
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

std::shared_ptr<Binary> BinaryCache::get(const BinaryIdentity& identity, int pid) {
  std::shared_ptr<Binary>& binary = binaries_[identity];
  // Without a build id, only the file itself tells a rebuilt library from the one we know.
  const bool may_be_stale = identity.build_id.empty() || (binary && binary->file() == nullptr);
  if (binary && !may_be_stale) return binary;

  std::unique_ptr<ElfFile> file;
  for (const std::string& root : {"/proc/" + std::to_string(pid) + "/root", std::string()}) {
    file = ElfFile::open(root + identity.path);
    if (file && matches(*file, identity)) break;
    file.reset();
  }
  if (binary && !file) return binary;
  // The agent and /proc/PID/maps describe one file in different ways.
  for (const auto& [other_identity, other] : binaries_) {
    if (file && other && other->is_of(*file)) return binary = other;
  }
  std::string build_id = file ? file->build_id() : identity.build_id;
  binary = std::make_shared<Binary>(identity.path, std::move(build_id), std::move(file));
  return binary;
}

std::shared_ptr<Binary> BinaryCache::vdso() {
  if (!vdso_) vdso_ = std::make_shared<Binary>("[vdso]", "", ElfFile::own_vdso());
  return vdso_;
}

void BinaryCache::limit_memory() {
  // Everything that grows here first causes page faults, and asking for their count is cheap.
  constexpr uint64_t kFaultsBetweenChecks = 16;
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  const auto faults = static_cast<uint64_t>(usage.ru_minflt + usage.ru_majflt);
  if (faults - faults_at_last_check_ < kFaultsBetweenChecks) return;
  faults_at_last_check_ = faults;

  size_t sites = 0;
  std::map<const Binary*, long> own_references;
  for (const auto& [identity, binary] : binaries_) {
    if (++own_references[binary.get()] == 1) sites += binary->cached_sites();
  }
  std::set<const Binary*> unused;
  for (const auto& [identity, binary] : binaries_) {
    if (binary.use_count() == own_references[binary.get()]) unused.insert(binary.get());
  }
  if (unused.size() > kMaxUnusedBinaries) {
    std::erase_if(binaries_,
                  [&](const auto& entry) { return unused.count(entry.second.get()) != 0; });
  }
  const bool too_resident = resident_file_bytes() > resident_after_drop_ + kMaxResidentFileBytes;
  for (const auto& [identity, binary] : binaries_) {
    if (sites > kMaxCachedSites) binary->forget_sites();
    if (too_resident) binary->drop_resident_pages();
  }
  if (too_resident) resident_after_drop_ = resident_file_bytes();
}

}  // namespace sprof::symbolizer
