#include "symbolizer/debug_file.h"

#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <zlib.h>

#include <filesystem>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"

namespace sprof::symbolizer {
namespace {

const std::string kDebugRoot = "/usr/lib/debug";

uint32_t crc_of(const ElfFile& file) {
  std::vector<std::byte> block(256 * kKiB);
  uLong crc = 0;
  for (size_t offset = 0; offset < file.bytes().size(); offset += block.size()) {
    const size_t size = file.read(FileOffset(offset), block);
    crc = crc32_z(crc, reinterpret_cast<const Bytef*>(block.data()), size);
  }
  return static_cast<uint32_t>(crc);
}

}  // namespace

std::unique_ptr<ElfFile> find_debug_file(const std::string& build_id) {
  if (build_id.size() <= 2) return nullptr;
  auto file = ElfFile::open(kDebugRoot + "/.build-id/" + build_id.substr(0, 2) + "/" +
                            build_id.substr(2) + ".debug");
  return file && file->build_id() == build_id ? std::move(file) : nullptr;
}

// libdwfl has such a search, but it goes on to ask a server, for which the recorder cannot wait.
std::unique_ptr<ElfFile> find_debug_file(const ElfFile& file, const std::string& path) {
  if (auto found = find_debug_file(file.build_id())) return found;
  GElf_Word crc = 0;
  const char* name = dwelf_elf_gnu_debuglink(file.handle(), &crc);
  if (name == nullptr) return nullptr;

  std::error_code error;
  const std::string real_path = std::filesystem::canonical(path, error);
  const std::string directory(directory_name(error ? path : real_path));
  for (std::string place : {directory, directory + "/.debug", kDebugRoot + directory}) {
    auto found = ElfFile::open(place.append("/").append(name));
    if (!found || found->section(".symtab") == nullptr) continue;
    if (file.build_id().empty() ? crc == crc_of(*found) : found->build_id() == file.build_id()) {
      return found;
    }
  }
  return nullptr;
}

// libdwfl loads libdebuginfod only now. Linking it would add curl and TLS to every start.
std::unique_ptr<ElfFile> download_debug_file(const std::string& build_id) {
  const char* servers = std::getenv("DEBUGINFOD_URLS");
  static bool is_unreachable = false;
  if (servers == nullptr || *servers == '\0' || is_unreachable) return nullptr;
  // Distributions name a server by default, which a cluster's firewall may leave unanswered. The
  // library would then wait 90 s, three times, for each binary.
  ::setenv("DEBUGINFOD_TIMEOUT", "5", 0);
  ::setenv("DEBUGINFOD_RETRY_LIMIT", "0", 0);
  const uint64_t patience_ns = leading_number(std::getenv("DEBUGINFOD_TIMEOUT")) * kNsPerSecond;
  const uint64_t start_ns = monotonic_ns();
  std::vector<unsigned char> id;
  for (size_t at = 0; at < build_id.size(); at += 2)
    id.push_back(leading_number(build_id.substr(at, 2), 16));

  std::string no_folders;
  char* search_path = no_folders.data();
  const Dwfl_Callbacks callbacks{nullptr, nullptr, nullptr, &search_path};
  const std::unique_ptr<Dwfl, void (*)(Dwfl*)> session(dwfl_begin(&callbacks), dwfl_end);
  Dwfl_Module* binary = session ? dwfl_report_module(session.get(), "", 0, 0) : nullptr;
  if (dwfl_module_report_build_id(binary, id.data(), id.size(), 0) != 0) return nullptr;
  char* local_path = nullptr;
  errno = 0;  // It takes any other value for a failure of the local search.
  const UniqueFd cached(
      dwfl_standard_find_debuginfo(binary, nullptr, "", 0, nullptr, nullptr, 0, &local_path));
  is_unreachable = !cached && patience_ns != 0 && monotonic_ns() - start_ns >= patience_ns;
  auto file = cached ? ElfFile::open("/proc/self/fd/" + std::to_string(cached.get())) : nullptr;
  return file && file->build_id() == build_id ? std::move(file) : nullptr;
}

}  // namespace sprof::symbolizer
