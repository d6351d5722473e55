#include "recording/inputs.h"

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "base/error.h"
#include "base/files.h"
#include "base/int_map.h"
#include "recording/chunks.h"
#include "recording/format.h"

namespace sprof::recording {
namespace {

struct Found {
  Input input;
  std::vector<uint64_t> checksums{};  // Of its chunks.
  bool is_repeat = false;
};

// FILE.old is the run before FILE's, and no part of it. A file that cannot be read may be a
// recording, so it is listed, and gets its error.
std::vector<std::string> files_in(const std::string& directory) {
  std::vector<std::string> files;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(directory, error)) {
    std::error_code vanished;
    if (!entry.is_regular_file(vanished) || entry.path().extension() == ".old") continue;
    if (read_file(entry.path(), kFileMagic.size()).value_or(std::string(kFileMagic)) ==
        kFileMagic) {
      files.push_back(entry.path());
    }
  }
  if (error) throw Error("cannot read {}: {}", directory, error.message());
  if (files.empty()) {
    throw Error("{} is a directory without recordings. Name a file that `sprof record` wrote.",
                directory);
  }
  std::ranges::sort(files);
  return files;
}

void add_file(std::vector<Found>& found, const std::string& path) {
  const size_t first = found.size();
  for (std::optional<uint64_t> offset = 0; offset;) {
    ChunkReader chunks(path, *offset);
    Found& part = found.emplace_back(Found{{path, *offset}});
    while (const std::optional<uint64_t> checksum = chunks.skip())
      part.checksums.push_back(*checksum);
    offset = chunks.following();
  }
  const size_t count = found.size() - first;
  for (size_t i = 0; count > 1 && i < count; ++i) {
    found[first + i].input.name += fmt::format(" (recording {} of {})", i + 1, count);
  }
}

// Copies share chunks, even if one was taken while the file grew, or is cut or damaged.
void mark_repeats(std::vector<Found>& found) {
  std::vector<size_t> order(found.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t i) { return found[i].checksums.size(); });
  IntMap<size_t> holders;
  for (const size_t index : order) {
    const std::vector<uint64_t>& checksums = found[index].checksums;
    // The first has only the command and its start, which ranks may share under a coarse clock.
    const auto shared =
        std::find_if(checksums.begin() + (checksums.size() > 1 ? 1 : 0), checksums.end(),
                     [&](uint64_t checksum) { return holders.count(checksum) != 0; });
    found[index].is_repeat = shared != checksums.end();
    if (found[index].is_repeat) {
      found[holders.at(*shared)].input.repeats.push_back(found[index].input.name);
    } else {
      for (const uint64_t checksum : checksums) holders.try_emplace(checksum, index);
    }
  }
}

}  // namespace

std::vector<Input> find_inputs(const std::vector<std::string>& paths) {
  std::vector<Found> found;
  for (const std::string& path : paths) {
    std::error_code missing;
    for (const std::string& file :
         std::filesystem::is_directory(path, missing) ? files_in(path) : std::vector{path}) {
      add_file(found, file);
    }
  }
  if (found.size() > 1) mark_repeats(found);
  std::vector<Input> inputs;
  for (Found& each : found) {
    if (!each.is_repeat) inputs.push_back(std::move(each.input));
  }
  return inputs;
}

}  // namespace sprof::recording
