// The container: a file header, then checksummed zstd chunks.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/unique_fd.h"

struct ZSTD_CCtx_s;

namespace sprof::recording {

[[nodiscard]] std::string file_header();

// By a file's first kRecordingStartSize bytes, of which the header may be damaged.
constexpr size_t kRecordingStartSize = 32;
[[nodiscard]] bool starts_a_recording(std::string_view start);

class ChunkPacker {
 public:
  ChunkPacker();
  // The bytes to append to the file.
  [[nodiscard]] std::string pack(uint32_t segment, std::string_view records);

 private:
  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> compressor_;
};

struct Chunk {
  uint32_t segment = 0;
  std::string records;
};

struct Damage {
  uint64_t places = 0;
  uint64_t bytes = 0;
  bool cut_short = false;  // The file ends inside a chunk.
};

// Throws the Error for a file that holds `what`, which no sprof writes.
[[noreturn]] void refuse(const std::string& path, std::string_view what);

// Yields every intact chunk of a file, which may still be growing, and steps over the rest.
class ChunkReader {
 public:
  // Throws Error if the file is unreadable, foreign or too new.
  explicit ChunkReader(const std::string& path);

  // Nothing at the end of the file. A later call picks up what has been appended since.
  // Throws Error for a file that is over a limit.
  [[nodiscard]] std::optional<Chunk> next();

  [[nodiscard]] const Damage& damage() const { return damage_; }
  [[nodiscard]] uint32_t version() const { return version_; }
  [[nodiscard]] uint64_t offset() const { return offset_; }
  [[nodiscard]] uint64_t file_size() const;
  [[nodiscard]] bool is_at(const std::string& path) const;

 private:
  enum class Outcome { kIntact, kIncomplete, kDamaged };
  Outcome read_chunk(uint64_t& offset, Chunk& chunk);
  [[nodiscard]] std::optional<uint64_t> find_magic(uint64_t from) const;

  std::string path_;
  UniqueFd fd_;
  uint64_t checked_in_vain_ = 0;  // Bytes.
  uint32_t version_ = 0;
  uint64_t offset_ = 0;
  Damage damage_;
};

}  // namespace sprof::recording
