#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>

namespace sprof {

using Bytes = std::span<const std::byte>;

constexpr size_t kKiB = 1024;
constexpr size_t kMiB = 1024 * kKiB;
constexpr size_t kPageSize = 4096;

[[nodiscard]] constexpr uint64_t round_up(uint64_t value, uint64_t multiple) noexcept {
  return (value + multiple - 1) / multiple * multiple;
}

// Reads a possibly unaligned value. The caller has checked the bounds.
template <typename T>
[[nodiscard]] T load(const void* base, size_t offset = 0) noexcept {
  T value;
  std::memcpy(&value, static_cast<const char*>(base) + offset, sizeof(T));
  return value;
}

template <typename T>
[[nodiscard]] std::optional<T> try_load(Bytes bytes, uint64_t offset = 0) noexcept {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(T)) return std::nullopt;
  return load<T>(bytes.data(), offset);
}

// The part of the wanted range that exists.
[[nodiscard]] inline Bytes slice(Bytes bytes, uint64_t offset, uint64_t size = ~0ULL) noexcept {
  if (offset >= bytes.size()) return {};
  return bytes.subspan(offset, size < bytes.size() - offset ? size : bytes.size() - offset);
}

// Removes and returns the first `size` bytes, or as many as there are.
inline Bytes take(Bytes& bytes, uint64_t size) noexcept {
  const Bytes head = slice(bytes, 0, size);
  bytes = slice(bytes, size);
  return head;
}

// The same for up to `count` values. `bytes` is aligned for them.
template <typename T>
std::span<const T> take_array(Bytes& bytes, uint32_t count = ~0U) noexcept {
  const Bytes head = take(bytes, count * sizeof(T));
  return {reinterpret_cast<const T*>(head.data()), head.size() / sizeof(T)};
}

template <typename T>
[[nodiscard]] Bytes bytes_of(const T& value) noexcept {
  return {reinterpret_cast<const std::byte*>(&value), sizeof(T)};
}

[[nodiscard]] inline Bytes text_bytes(std::string_view text) noexcept {
  return {reinterpret_cast<const std::byte*>(text.data()), text.size()};
}

[[nodiscard]] inline std::string_view as_text(Bytes bytes) noexcept {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// The text before the first NUL, or all of it.
[[nodiscard]] inline std::string_view c_string(Bytes bytes) noexcept {
  const std::string_view text = as_text(bytes);
  const size_t end = text.find('\0');
  return end == std::string_view::npos ? text : std::string_view(text.data(), end);
}

template <typename T = void>
[[nodiscard]] T* to_pointer(uint64_t address) noexcept {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

[[nodiscard]] inline uint64_t address_of(const volatile void* pointer) noexcept {
  return reinterpret_cast<uint64_t>(pointer);
}

}  // namespace sprof
