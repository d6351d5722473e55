#pragma once

#include <functional>
#include <memory>
#include <string_view>

struct z_stream_s;

namespace sprof::report {

// Compresses what it is given, and hands the result on piece by piece.
class GzipWriter {
 public:
  using Sink = std::function<void(std::string_view compressed)>;

  explicit GzipWriter(Sink sink);
  GzipWriter(const GzipWriter&) = delete;
  GzipWriter& operator=(const GzipWriter&) = delete;
  ~GzipWriter();

  void write(std::string_view bytes);
  void finish();

 private:
  void compress(std::string_view bytes, int flush);

  Sink sink_;
  std::unique_ptr<z_stream_s> stream_;
};

}  // namespace sprof::report
