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

constexpr double kMostAmount = 0x1p62;

// Removes and returns a number that is neither negative nor infinite.
std::optional<double> take_number(std::string_view& text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || std::signbit(number) || !std::isfinite(number)) return std::nullopt;
  text.remove_prefix(static_cast<size_t>(end - text.data()));
  return number;
}

// The sum of a run of numbers with units. Only a lone number may go without one.
std::optional<double> parse_quantity(std::string_view text, const UnitTable& units) {
  double sum = 0;
  text = trim(text);
  for (bool first = true; first || !text.empty(); first = false) {
    const std::optional<double> number = take_number(text);
    if (!number) return std::nullopt;
    text = trim(text);
    std::string unit(text.substr(0, text.find_first_of("0123456789., ")));
    text.remove_prefix(unit.size());
    for (char& letter : unit)
      letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
    // A whole word may be a plural.
    if (unit.size() > 2 && unit.ends_with('s') && !units.contains(unit)) unit.pop_back();
    const auto scale = units.find(unit);
    if (scale == units.end() || (unit.empty() && (!first || !text.empty()))) return std::nullopt;
    sum += *number * scale->second;
    text = trim(text.substr(text.starts_with(", ") ? 1 : 0));
  }
  return sum;
}

// In seconds, from Slurm's forms: M:S, H:M:S, D-H, D-H:M and D-H:M:S.
std::optional<double> parse_clock(std::string_view text) {
  if (text.find_first_not_of("0123456789.:-") != std::string_view::npos) return std::nullopt;
  double seconds = 0;
  const bool has_days = contains(text, "-");
  if (has_days) {
    std::string_view days = take_until(text, '-');
    const std::optional<double> number = take_number(days);
    if (!number || !days.empty()) return std::nullopt;
    seconds = *number * 86400;
  }
  const auto colons = std::ranges::count(text, ':');
  if (colons > 2 || (colons == 0 && !has_days)) return std::nullopt;
  for (double scale = has_days || colons == 2 ? 3600 : 60;; scale /= 60) {
    const std::optional<double> number = take_number(text);
    if (!number) return std::nullopt;
    seconds += *number * scale;
    if (text.empty()) return seconds;
    if (!text.starts_with(':')) return std::nullopt;
    text.remove_prefix(1);
  }
}

}  // namespace

uint64_t parse_duration_ns(std::string_view text, std::string_view flag) {
  static const UnitTable kUnits = {{"", 1},
                                   {"ns", 1e-9},
                                   {"us", 1e-6},
                                   {"\u00b5s", 1e-6},
                                   {"\u03bcs", 1e-6},
                                   {"usec", 1e-6},
                                   {"microsecond", 1e-6},
                                   {"ms", 1e-3},
                                   {"msec", 1e-3},
                                   {"millisecond", 1e-3},
                                   {"s", 1},
                                   {"sec", 1},
                                   {"second", 1},
                                   {"m", 60},
                                   {"min", 60},
                                   {"minute", 60},
                                   {"h", 3600},
                                   {"hr", 3600},
                                   {"hour", 3600},
                                   {"d", 86400},
                                   {"day", 86400},
                                   {"w", 604800},
                                   {"week", 604800}};
  std::optional<double> seconds = parse_clock(trim(text));
  if (!seconds) seconds = parse_quantity(text, kUnits);
  if (!seconds) {
    throw Error("{}: '{}' is not a time. Write it like 90s, 200ms, 1.5h, 1h30m or 00:05:00.", flag,
                text);
  }
  if (*seconds * 1e9 >= kMostAmount)
    throw Error("{}: '{}' is too long. Give at most 100 years.", flag, text);
  return static_cast<uint64_t>(std::llround(*seconds * 1e9));
}

uint64_t parse_size(std::string_view text, std::string_view flag) {
  static const UnitTable kUnits = [] {
    UnitTable units = {{"", 1}, {"b", 1}, {"byte", 1}};
    int power = 0;
    for (const std::string prefix : {"k", "m", "g", "t", "p"}) {
      ++power;
      units[prefix] = units[prefix + "i"] = units[prefix + "ib"] = std::pow(1024, power);
      units[prefix + "b"] = std::pow(1000, power);
    }
    return units;
  }();
  const std::optional<double> bytes = parse_quantity(text, kUnits);
  if (!bytes)
    throw Error("{}: '{}' is not a size. Write it like 200M, 200Mi or 1.5GB.", flag, text);
  if (*bytes >= kMostAmount) throw Error("{}: '{}' is too large. Give at most 4000P.", flag, text);
  return static_cast<uint64_t>(std::llround(*bytes));
}

double parse_rate_hz(std::string_view text, std::string_view flag) {
  static const UnitTable kUnits = {{"", 1}, {"hz", 1}, {"k", 1e3}, {"khz", 1e3}};
  if (const auto hz = parse_quantity(text, kUnits)) return *hz;
  throw Error("{}: '{}' is not a rate. Write it like 99, 250Hz or 1k.", flag, text);
}

double parse_percent(std::string_view text, std::string_view flag) {
  static const UnitTable kUnits = {{"", 1}, {"%", 1}};
  if (const auto percent = parse_quantity(text, kUnits)) return *percent;
  throw Error("{}: '{}' is not a percentage. Write it like 5%.", flag, text);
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
