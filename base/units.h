// Times and sizes as people type and read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sprof {

// Such as 90s, 200ms, 1.5h or 1h30m; a bare number is seconds. Throws Error, naming `flag`.
[[nodiscard]] uint64_t parse_duration_ns(std::string_view text, std::string_view flag);
// Such as 200M, 1.5GB or 1GiB; a bare number is bytes. K, M and G alone count in 1024s.
[[nodiscard]] uint64_t parse_size(std::string_view text, std::string_view flag);

// Zero if there is no whole.
[[nodiscard]] constexpr double ratio(uint64_t part, uint64_t whole) {
  return whole != 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

[[nodiscard]] std::string format_duration(uint64_t ns);
[[nodiscard]] std::string format_size(uint64_t bytes);
// With thousands separators.
[[nodiscard]] std::string format_count(uint64_t count);
// Such as "1 thread" or "2,000 threads".
[[nodiscard]] std::string count_of(uint64_t count, std::string_view noun);

}  // namespace sprof
