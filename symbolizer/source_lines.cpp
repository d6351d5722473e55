#include "symbolizer/source_lines.h"

#include "symbolizer/debug_file.h"

namespace sprof::symbolizer {
namespace {

std::unique_ptr<ElfFile> open_with_lines(const std::string& path, const std::string& build_id) {
  std::unique_ptr<ElfFile> file = ElfFile::open(path);
  if (!file || file->build_id() != build_id) return find_debug_file(build_id);
  return file->section(".debug_line") != nullptr ? std::move(file) : find_debug_file(*file, path);
}

}  // namespace

std::optional<SourceLine> SourceLines::find(const std::string& path, const std::string& build_id,
                                            ElfAddress address) {
  if (build_id.empty()) return std::nullopt;
  return debug_info(path, build_id).find(address);
}

std::vector<SourceCall> SourceLines::find_calls(const std::string& path,
                                                const std::string& build_id, ElfAddress address) {
  if (build_id.empty()) return {};
  return debug_info(path, build_id).find_calls(address);
}

DebugInfo& SourceLines::debug_info(const std::string& path, const std::string& build_id) {
  std::unique_ptr<DebugInfo>& info = by_build_id_[build_id];
  if (!info) {
    std::unique_ptr<ElfFile> file = open_with_lines(path, build_id);
    info = std::make_unique<DebugInfo>(file ? std::move(file) : download_debug_file(build_id));
  }
  return *info;
}

}  // namespace sprof::symbolizer
