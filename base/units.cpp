#include "base/units.h"

#include <cctype>
#include <cmath>
#include <map>
#include <optional>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

namespace sprof {
namespace {

using UnitTable = std::map<std::string, double>;

// The sum of a run of numbers with units. Only a lone number may go without one.
std::optional<uint64_t> parse_quantity(std::string_view text, const UnitTable& units) {
  double sum = 0;
  text = trim(text);
  for (bool first = true; first || !text.empty(); first = false) {
    double number = 0;
    const auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
    if (error != std::errc() || number < 0) return std::nullopt;
    text = trim(text.substr(static_cast<size_t>(end - text.data())));
    std::string unit;
    for (; !text.empty() && std::isalpha(static_cast<uint8_t>(text[0])) != 0;
         text.remove_prefix(1)) {
      unit += static_cast<char>(std::tolower(text[0]));
    }
    text = trim(text);
    const auto scale = units.find(unit);
    if (scale == units.end() || (unit.empty() && (!first || !text.empty()))) return std::nullopt;
    sum += number * scale->second;
  }
  return sum < 0x1p62 ? std::optional(static_cast<uint64_t>(std::llround(sum))) : std::nullopt;
}

}  // namespace

uint64_t parse_duration_ns(std::string_view text, std::string_view flag) {
  static const UnitTable kUnits = {{"", 1e9},     {"us", 1e3},   {"ms", 1e6},
                                   {"s", 1e9},    {"sec", 1e9},  {"m", 60e9},
                                   {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9}};
  if (const auto ns = parse_quantity(text, kUnits)) return *ns;
  throw Error("{}: '{}' is not a time. Write it like 90s, 200ms, 5m or 1.5h.", flag, text);
}

uint64_t parse_size(std::string_view text, std::string_view flag) {
  static const UnitTable kUnits = {
      {"", 1},       {"b", 1},        {"k", 0x1p10},   {"kib", 0x1p10}, {"kb", 1e3},
      {"m", 0x1p20}, {"mib", 0x1p20}, {"mb", 1e6},     {"g", 0x1p30},   {"gib", 0x1p30},
      {"gb", 1e9},   {"t", 0x1p40},   {"tib", 0x1p40}, {"tb", 1e12}};
  if (const auto bytes = parse_quantity(text, kUnits)) return *bytes;
  throw Error("{}: '{}' is not a size. Write it like 200M or 1GiB.", flag, text);
}

std::string format_duration(uint64_t ns) {
  const double seconds = to_seconds(ns);
  if (seconds >= 100) return fmt::format("{:.0f} s", seconds);
  if (seconds >= 1) return fmt::format("{:.2f} s", seconds);
  if (ns != 0 && seconds < 1e-3)
    return fmt::format("{:.{}f} us", seconds * 1e6, seconds >= 1e-5 ? 0 : 1);
  return fmt::format("{:.{}f} ms", seconds * 1e3, seconds >= 0.01 ? 0 : 1);
}

std::string format_size(uint64_t bytes) {
  if (bytes < kKiB) return fmt::format("{} B", bytes);
  auto size = static_cast<double>(bytes) / kKiB;
  const char* prefix = "KMGTPE";
  for (; size >= kKiB; size /= kKiB) ++prefix;
  return fmt::format("{:.1f} {}iB", size, *prefix);
}

std::string format_count(uint64_t count) {
  std::string digits = std::to_string(count);
  for (size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, ",");
  return digits;
}

std::string count_of(uint64_t count, std::string_view noun) {
  if (count != 1 && noun.ends_with("ry"))
    return fmt::format("{} {}ies", format_count(count), noun.substr(0, noun.size() - 1));
  const char* plural = noun.ends_with('s') ? "es" : "s";
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : plural);
}

}  // namespace sprof
