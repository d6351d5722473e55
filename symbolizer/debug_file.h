#pragma once

#include "symbolizer/elf_file.h"

namespace sprof::symbolizer {

// The separate debug file of `file`, which was found at `path`, or null. It is looked for by build
// id and by debug link, under /usr/lib/debug and beside the file, and must match.
[[nodiscard]] std::unique_ptr<ElfFile> find_debug_file(const ElfFile& file,
                                                       const std::string& path);

[[nodiscard]] std::unique_ptr<ElfFile> find_debug_file(const std::string& build_id);

// From the servers in DEBUGINFOD_URLS; null without any. It waits for them, so it is for reports.
[[nodiscard]] std::unique_ptr<ElfFile> download_debug_file(const std::string& build_id);

}  // namespace sprof::symbolizer
