#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <cstdint>

namespace sprof::agent {

// The recorder's address. It is abstract, so it needs no writable directory and leaves no file.
class SocketAddress {
 public:
  explicit SocketAddress(uint64_t id) noexcept {
    address_.sun_family = AF_UNIX;
    char* next = address_.sun_path + 1;
    for (const char* letter = "sprof-"; *letter != '\0'; ++letter) *next++ = *letter;
    for (int shift = 60; shift >= 0; shift -= 4) *next++ = "0123456789abcdef"[(id >> shift) & 15];
    size_ = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + (next - address_.sun_path));
  }

  [[nodiscard]] const sockaddr* get() const noexcept {
    return reinterpret_cast<const sockaddr*>(&address_);
  }
  // The memory that is shared with that recorder bears this name too.
  [[nodiscard]] const char* name() const noexcept { return address_.sun_path + 1; }
  [[nodiscard]] socklen_t size() const noexcept { return size_; }

 private:
  sockaddr_un address_{};
  socklen_t size_;
};

}  // namespace sprof::agent
