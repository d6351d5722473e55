#include "symbolizer/debug_file.h"

#include <zlib.h>

#include <filesystem>

#include "base/files.h"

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

std::unique_ptr<ElfFile> find_debug_file(const ElfFile& file, const std::string& path) {
  if (auto found = find_debug_file(file.build_id())) return found;
  const Elf64_Shdr* section = file.section(".gnu_debuglink");
  if (section == nullptr) return nullptr;
  const Bytes link = file.contents(*section);
  const std::string_view name = c_string(link);
  const auto crc = try_load<uint32_t>(link, round_up(name.size() + 1, 4));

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

}  // namespace sprof::symbolizer
