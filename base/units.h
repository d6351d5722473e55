// Times and sizes as people type and read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sprof {

// These throw Error, naming `flag`. None takes a negative number.

// Such as 90s, 1h30m, 5 minutes, or Slurm's 00:05:00 and 1-12; a bare number is seconds.
[[nodiscard]] uint64_t parse_duration_ns(std::string_view text, std::string_view flag);
// Such as 200M, 200Mi, 1.5GB or 1GiB; a bare number is bytes. K, M and G alone count in 1024s.
[[nodiscard]] uint64_t parse_size(std::string_view text, std::string_view flag);
// Such as 99, 250Hz or 1k.
[[nodiscard]] double parse_rate_hz(std::string_view text, std::string_view flag);
// Such as 5% or 5.
[[nodiscard]] double parse_percent(std::string_view text, std::string_view flag);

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
