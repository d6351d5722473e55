// Makes many runs out of one, as sprof counts true copies once: repeat_recording IN OUT COUNT.
#include <fstream>
#include <protozero/pbf_writer.hpp>

#include "recording/chunks.h"

int main(int count, char** arguments) {
  using namespace sprof::recording;
  constexpr uint32_t kUnknownRecord = 1000;
  if (count != 4) return 2;
  std::ofstream out(arguments[2], std::ios::binary);
  ChunkPacker packer;
  for (uint64_t run = std::stoull(arguments[3]); run != 0; --run) {
    out << file_header();
    ChunkReader reader(arguments[1]);
    while (std::optional<Chunk> chunk = reader.next()) {
      protozero::pbf_writer(chunk->records).add_uint64(kUnknownRecord, run);
      out << packer.pack(chunk->segment, chunk->records);
    }
  }
  return out.flush() ? 0 : 1;
}
