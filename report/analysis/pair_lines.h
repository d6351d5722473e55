// Which line of an edited file is which. A line for which nothing speaks stays without a partner.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace sprof::report {

// From a line's number before to its number after.
using LinePairs = std::map<uint32_t, uint32_t>;

// A line that samples found, and the share of its time that went to each thing that it calls.
struct SeenLine {
  // By name: what it calls itself, and what tells more about that, such as a module's class.
  enum Depth : uint8_t { kDirect, kTelling };

  std::array<std::map<std::string, double>, 2> calls{};
  bool is_common = false;  // Another run of the same code would hardly miss it.
};

using SeenLines = std::map<uint32_t, SeenLine>;

// Pairs the lines that each text has once, and then equal lines next to pairs. Indentation does not
// count.
[[nodiscard]] LinePairs pair_by_text(const std::vector<std::string>& before,
                                     const std::vector<std::string>& after);

// These two add to `pairs`, for the lines of one function.

// Lines that call the same thing are paired in order, if both runs have as many.
void pair_by_calls(const SeenLines& before, const SeenLines& after, LinePairs& pairs);
// Lines are paired if the pairs on both sides of them have moved equally far, or if all that lie
// between two pairs are spaced alike and call the same.
void pair_by_place(const SeenLines& before, const SeenLines& after, LinePairs& pairs);

}  // namespace sprof::report
