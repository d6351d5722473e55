#include "report/analysis/memory/leaks.h"

#include "base/bytes.h"

namespace sprof::report {
namespace {

constexpr size_t kLeastPoints = 8;
constexpr uint64_t kLeastBytes = 16 * kMiB;

uint64_t floor_of(const MemoryPoint& point) {
  uint64_t sum = 0;
  for (const auto& [line, bytes] : point.floors) sum += bytes;
  return sum;
}

// By point: the bytes that were not given back at any time after its start.
std::vector<uint64_t> kept_for_good(std::span<const MemoryPoint> points) {
  std::vector<uint64_t> kept(points.size());
  uint64_t least = ~0ULL;
  for (size_t i = points.size(); i-- > 0;) kept[i] = least = std::min(least, floor_of(points[i]));
  return kept;
}

// The same for each line, from the first point on.
std::map<MemoryLine, uint64_t> lines_kept_for_good(std::span<const MemoryPoint> points) {
  std::map<MemoryLine, uint64_t> kept(points[0].floors.begin(), points[0].floors.end());
  for (const MemoryPoint& point : points) {
    for (auto& [line, bytes] : kept) {
      const auto found = std::ranges::lower_bound(point.floors, line, {},
                                                  [](const auto& each) { return each.first; });
      bytes =
          found != point.floors.end() && found->first == line ? std::min(bytes, found->second) : 0;
    }
  }
  return kept;
}

// A cache slows down or stops. A leak may come in lumps, such as one for each epoch, but then the
// calm at its end is no longer than those before.
bool grows_throughout(std::span<const MemoryPoint> points, std::span<const uint64_t> kept) {
  constexpr uint64_t kParts = 4;
  constexpr uint64_t kLevels = 16;
  const TimeSpan span{points.front().state.since_ns, points.back().state.since_ns};
  const auto kept_after = [&](uint64_t part) {
    const auto point =
        std::ranges::lower_bound(points, span.from_ns + span.length_ns() / kParts * part, {},
                                 [](const MemoryPoint& each) { return each.state.since_ns; });
    return kept[std::min<size_t>(point - points.begin(), kept.size() - 1)];
  };
  const uint64_t growth = kept.back() - kept.front();
  for (uint64_t part = 0; part < kParts; ++part) {
    if (kept_after(part + 1) - kept_after(part) < growth / kParts / (part + 1 == kParts ? 2 : 4))
      return false;
  }
  uint64_t rose_ns = span.from_ns;
  uint64_t longest_calm_ns = 0;
  for (size_t i = 0, last = 0; i < points.size(); ++i) {
    if (kept[i] - kept[last] < growth / kLevels) continue;
    last = i;
    const uint64_t time_ns = points[i].state.since_ns;
    longest_calm_ns = std::max(longest_calm_ns, time_ns - std::exchange(rose_ns, time_ns));
  }
  return span.to_ns - rose_ns <= longest_calm_ns + longest_calm_ns / 2;
}

// Over a short span, a cache that is nearly full passes for one that grows throughout.
bool slows_down(std::span<const uint64_t> kept) {
  const uint64_t middle = kept[kept.size() / 2];
  return kept.back() - middle < (middle - kept.front()) / 10 * 7;
}

// As when a list is emptied after each epoch.
bool falls_by(std::span<const MemoryPoint> points, uint64_t bytes) {
  uint64_t highest = 0;
  return std::ranges::any_of(points, [&](const MemoryPoint& point) {
    highest = std::max(highest, floor_of(point));
    return highest - floor_of(point) > bytes;
  });
}

}  // namespace

std::optional<Leak> find_leak(const MemoryTrack& track, TimeSpan span, uint64_t turn_ns) {
  const auto first_from = [&](uint64_t time_ns) {
    return std::ranges::find_if(
        track.history, [&](const MemoryPoint& point) { return point.state.since_ns >= time_ns; });
  };
  const auto end = std::ranges::find_if(
      track.history, [&](const MemoryPoint& point) { return point.state.until_ns > span.to_ns; });
  // What the last moments hold may yet be given back, so they only limit the earlier ones.
  const uint64_t tail_ns = std::max(turn_ns, span.length_ns() / 20);
  if (span.length_ns() < 4 * tail_ns) return std::nullopt;
  const auto start = first_from(span.from_ns);
  const auto tail = std::min(first_from(span.to_ns - tail_ns), end);
  for (const auto first : {start, first_from(span.from_ns + span.length_ns() / 2)}) {
    if (tail - first < static_cast<ptrdiff_t>(kLeastPoints)) break;
    const std::span judged(first, tail);
    std::vector<uint64_t> kept = kept_for_good({first, end});
    kept.resize(judged.size());
    const uint64_t growth = kept.back() - kept.front();
    if (growth < std::max(kLeastBytes, judged.back().state.total_bytes() / 100) ||
        !grows_throughout(judged, kept) ||
        (first != start && (slows_down(kept) || falls_by({start, first + 1}, growth / 2)))) {
      continue;
    }
    std::map<MemoryLine, uint64_t> added = lines_kept_for_good({tail - 1, end});
    for (const auto& [line, bytes] : lines_kept_for_good({first, end}))
      added[line] -= std::min(added[line], bytes);
    return Leak{&track,
                {judged.front().state.since_ns, judged.back().state.since_ns},
                growth,
                sort_by_bytes(added)};
  }
  return std::nullopt;
}

uint64_t gradually_copied_bytes(const MemoryTrack& track) {
  constexpr size_t kLeastRises = 3;
  std::vector<uint64_t> rises;
  uint64_t copied = 0;
  for (const MemoryPoint& point : track.history) {
    if (point.state.copied_bytes <= copied) continue;
    rises.push_back(point.state.copied_bytes - copied);
    copied = point.state.copied_bytes;
  }
  return rises.size() >= kLeastRises && std::ranges::max(rises) <= copied / 3 * 2 ? copied : 0;
}

}  // namespace sprof::report
