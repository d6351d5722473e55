#include "report/output/exports/gzip_writer.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <new>

namespace sprof::report {

GzipWriter::GzipWriter(Sink sink) : sink_(std::move(sink)), stream_(std::make_unique<z_stream>()) {
  constexpr int kWithGzipHeader = 16;
  if (deflateInit2(stream_.get(), Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + kWithGzipHeader,
                   MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
}

GzipWriter::~GzipWriter() { deflateEnd(stream_.get()); }

void GzipWriter::write(std::string_view bytes) { compress(bytes, Z_NO_FLUSH); }

void GzipWriter::finish() { compress({}, Z_FINISH); }

void GzipWriter::compress(std::string_view bytes, int flush) {
  stream_->next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream_->avail_in = static_cast<uInt>(bytes.size());
  std::array<char, 1 << 16> buffer;
  do {
    stream_->next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream_->avail_out = buffer.size();
    deflate(stream_.get(), flush);
    sink_({buffer.data(), buffer.size() - stream_->avail_out});
  } while (stream_->avail_out == 0);
}

}  // namespace sprof::report
