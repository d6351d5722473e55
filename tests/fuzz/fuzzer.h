// What each fuzzer defines, and what they share. See docs/development.md.
#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace sprof::fuzz {

// Any bytes may be given. It aborts for a fault.
void run(Bytes input);
// Valid inputs to start from.
std::vector<std::string> make_seeds();

inline void require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "does not hold: %s\n", what);
  std::abort();
}

// Removes a value from the front. What is missing of it is zero.
template <typename T>
T take_value(Bytes& input) {
  T value{};
  std::ranges::copy(take(input, sizeof(T)), reinterpret_cast<std::byte*>(&value));
  return value;
}

template <typename... Values>
std::string text_of(const Values&... values) {
  return (std::string(as_text(bytes_of(values))) + ...);
}

// A piece is a 16-bit size, and then that many bytes.
inline Bytes take_piece(Bytes& input) { return take(input, take_value<uint16_t>(input)); }
inline std::string piece(const std::string& text) {
  return text_of(static_cast<uint16_t>(text.size())) + text;
}

}  // namespace sprof::fuzz
