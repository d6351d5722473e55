#include "symbolizer/cold_parts.h"

#include <algorithm>

#include "base/text.h"
#include "symbolizer/demangle.h"
#include "symbolizer/instructions_x86_64.h"

namespace sprof::symbolizer {
namespace {

std::vector<ElfAddress> possible_jumps(const ElfFile& file, const FunctionRange& range) {
  return possible_targets(Branch::kJump, slice(file.at(range.start), 0, range.size), range.start);
}

// A tail call goes to a function's start, so one that goes past it shows that the two are one.
bool jumps_into(const ElfFile& file, const FunctionRange& from, const FunctionRange& to,
                bool past_its_start) {
  return std::ranges::any_of(possible_jumps(file, from), [&](ElfAddress target) {
    return target - to.start < to.size && !(past_its_start && target == to.start);
  });
}

// The part's description follows its function's, unless the file was rearranged after linking.
std::vector<FunctionRange> possible_owners(const CodeTables& tables, const FunctionRange& part,
                                           bool is_surely_part) {
  constexpr size_t kMaxOwners = 8;
  std::vector<FunctionRange> owners;
  if (const auto before = tables.ranges.described_before(part.start)) owners.push_back(*before);
  if (!is_surely_part) return owners;
  for (const ElfAddress target : possible_jumps(tables.file, part)) {
    const auto other = tables.ranges.find(target);
    if (other && other->start != target && other->start != part.start &&
        owners.size() < kMaxOwners) {
      owners.push_back(*other);
    }
  }
  return owners;
}

}  // namespace

std::optional<ElfAddress> owner_of_cold_part(const CodeTables& tables, ElfAddress start) {
  const std::string name = tables.symbols.name_at(start);
  if (!name.empty() && !contains(name, ".cold") && !contains(name, ".warm")) return std::nullopt;
  const std::optional<FunctionRange> part = tables.ranges.find(start);
  const UnwindRule first = tables.rules.at(start);
  if (!part || part->start != start || first.kind != UnwindRule::Kind::kOrdinary)
    return std::nullopt;

  // No function begins with its frame set up.
  const bool has_frame = !first.has_empty_frame();
  for (const FunctionRange& owner : possible_owners(tables, *part, has_frame || !name.empty())) {
    if (!name.empty()) {
      if (without_clone_suffix(tables.symbols.name_at(owner.start)) == without_clone_suffix(name)) {
        return owner.start;
      }
    } else if (tables.rules.at(owner.start).has_empty_frame() &&
               (has_frame || jumps_into(tables.file, *part, owner, true)) &&
               jumps_into(tables.file, owner, *part, false)) {
      return owner.start;
    }
  }
  return std::nullopt;
}

}  // namespace sprof::symbolizer
