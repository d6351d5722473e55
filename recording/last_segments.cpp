#include "recording/last_segments.h"

#include <fcntl.h>

#include <filesystem>
#include <optional>

#include "base/files.h"
#include "base/unique_fd.h"
#include "recording/format.h"

namespace sprof::recording {
namespace {

// Of a chunk's magic, or else of a place before which there is none.
uint64_t next_candidate(int fd, uint64_t from) {
  std::array<char, 16 * kKiB> block{};
  const size_t size = read_at(fd, from, std::as_writable_bytes(std::span(block)));
  return from + std::min(std::string_view(block.data(), size).find(kChunkMagic),
                         block.size() - kChunkMagic.size());
}

// Follows the chunks' headers. The first chunk that it meets may lie anywhere in its segment.
std::optional<uint64_t> find_last_start(int fd, uint64_t from, uint64_t to) {
  std::optional<uint64_t> start;
  std::optional<uint32_t> segment;
  for (uint64_t at = from; at <= to;) {
    ChunkHeader header{};
    if (read_at(fd, at, std::as_writable_bytes(std::span(&header, 1))) < sizeof(header)) break;
    if (!std::ranges::equal(header.magic, kChunkMagic) || header.stored_size > kMaxChunkSize) {
      at = next_candidate(fd, at + 1);
      continue;
    }
    if (segment && header.segment != *segment) start = at;
    segment = header.segment;
    at += sizeof(header) + header.stored_size;
  }
  return start;
}

}  // namespace

Input find_last_segments(const std::string& path, uint64_t least_size) {
  const UniqueFd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(path, error);
  // Its reader will say what is wrong.
  if (!file || error) return {path};
  const uint64_t to = size - std::min(size, least_size);
  for (uint64_t from = to, reach = kMiB; from != 0; reach *= 4) {
    from = to - std::min(to, reach);
    const std::optional<uint64_t> start = find_last_start(file.get(), from, to);
    if (start) return {path, *start - sizeof(FileHeader)};
  }
  return {path};
}

}  // namespace sprof::recording
