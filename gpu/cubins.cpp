#include "gpu/cubins.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cinttypes>

#include "base/hash.h"
#include "base/unique_fd.h"
#include "gpu/cupti_api.h"
#include "gpu/outbox.h"
#include "gpu/settings.h"
#include "gpu/text_buffer.h"

namespace sprof::gpu {
namespace {

constexpr uint64_t kMostSavedBytes = 256 * kMiB;
constexpr uint64_t kLargestCubin = 64 * kMiB;
constexpr uint64_t kNoLines = 1;

// From a checksum to a hash. Without locks; an entry is never removed.
struct Known {
  std::atomic<uint64_t> checksum = 0;
  std::atomic<uint64_t> hash = 0;
};
constinit std::array<Known, 1U << 15> g_known{};
constinit std::atomic<uint64_t> g_saved_bytes = 0;

Known* find(uint64_t checksum, bool adds) {
  constexpr size_t kMostProbes = 32;
  const uint64_t first = hash_bytes(bytes_of(checksum));
  for (size_t probe = 0; probe < kMostProbes && checksum != 0; ++probe) {
    Known& known = g_known[(first + probe) % g_known.size()];
    uint64_t holder = known.checksum.load();
    if (holder == 0 && adds && known.checksum.compare_exchange_strong(holder, checksum))
      return &known;
    if (holder == checksum) return &known;
    if (holder == 0) break;
  }
  return nullptr;
}

void remember(uint64_t checksum, uint64_t hash) {
  Known* known = find(checksum, true);
  uint64_t before = 0;
  if (known != nullptr && !known->hash.compare_exchange_strong(before, hash) && before != hash) {
    known->hash.store(kNoLines);
  }
}

bool has_line_table(Bytes cubin) {
  const auto header = try_load<Elf64_Ehdr>(cubin);
  if (!header) return false;
  const auto section = [&](uint64_t index) {
    return try_load<Elf64_Shdr>(cubin, header->e_shoff + index * sizeof(Elf64_Shdr));
  };
  const auto names = section(header->e_shstrndx);
  constexpr std::string_view kName{".debug_line\0", 12};
  return names && as_text(slice(cubin, names->sh_offset, names->sh_size)).find(kName) !=
                      std::string_view::npos;
}

// Other ranks save the same cubins, so a file gets its name only once it is whole.
bool write_file(uint64_t hash, Bytes cubin) {
  const char* directory = g_settings.cubin_directory;
  if (directory == nullptr || *directory == '\0') return false;
  const TextBuffer path("%s/%016" PRIx64 ".cubin", directory, hash);
  if (::access(path.c_str(), F_OK) == 0) return true;
  // Writing past `ulimit -f` would raise SIGXFSZ.
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < cubin.size() ||
                      cubin.size() > kLargestCubin ||
                      g_saved_bytes.fetch_add(cubin.size()) > kMostSavedBytes) {
    return false;
  }
  ::mkdir(directory, 0700);
  const TextBuffer draft("%s.%ld", path.c_str(), ::syscall(SYS_gettid));
  const UniqueFd file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) return false;
  if (::write(file.get(), cubin.data(), cubin.size()) == static_cast<ssize_t>(cubin.size()) &&
      ::rename(draft.c_str(), path.c_str()) == 0) {
    return true;
  }
  ::unlink(draft.c_str());
  return false;
}

void CUPTIAPI compute_hash(const void* cubin, size_t size, uint64_t* hash) {
  *hash = hash_bytes({static_cast<const std::byte*>(cubin), size});
}

}  // namespace

void register_cubin_hash() noexcept { g_api.cuptiRegisterComputeCrcCallback(compute_hash); }

void save_cubin(Bytes cubin) noexcept {
  uint64_t hash = kNoLines;
  if (has_line_table(cubin)) {
    hash = hash_bytes(cubin);
    if (!write_file(hash, cubin)) {
      report(Problem::kCubinsNotSaved);
      hash = kNoLines;
    }
  }
  if (hash != kNoLines) remember(hash, hash);
  // In case samples carry CUPTI's own checksum after all.
  CUpti_GetCubinCrcParams own{CUpti_GetCubinCrcParamsSize, cubin.size(), cubin.data(), 0};
  if (g_api.cuptiGetCubinCrc(&own) == CUPTI_SUCCESS) remember(own.cubinCrc, hash);
}

uint64_t saved_cubin(uint64_t checksum) noexcept {
  const Known* known = find(checksum, false);
  const uint64_t hash = known != nullptr ? known->hash.load() : 0;
  return hash != kNoLines ? hash : 0;
}

}  // namespace sprof::gpu
