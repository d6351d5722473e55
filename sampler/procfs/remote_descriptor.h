#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace sprof::sampler {

// Asks /proc about a descriptor of another process.
class RemoteDescriptor {
 public:
  // An endless one, such as /dev/zero, fills any buffer.
  enum class Kind { kOther, kFile, kPipe, kTerminal, kEndless };

  RemoteDescriptor(int tid, int fd);

  [[nodiscard]] Kind kind() const;
  [[nodiscard]] uint64_t size() const { return status_.stx_size; }
  [[nodiscard]] uint64_t offset() const;
  [[nodiscard]] bool blocks() const;
  [[nodiscard]] bool is_stream_socket() const;
  // How many bytes a read waits for, where the terminal's settings name a count and no time.
  [[nodiscard]] uint64_t least_terminal_read() const;

 private:
  [[nodiscard]] std::string path(std::string_view folder) const;
  [[nodiscard]] uint64_t info(std::string_view key, int base) const;

  int tid_;
  int fd_;
  struct statx status_ {};
};

}  // namespace sprof::sampler
