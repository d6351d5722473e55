#pragma once

#include <functional>

#include "symbolizer/binary.h"
#include "symbolizer/live_code.h"

namespace sprof::symbolizer {

struct Mapping {
  RuntimeAddress start;
  RuntimeAddress end;
  LoadBias bias;
  std::shared_ptr<Binary> binary;
  uint64_t generation = 0;
};

// The binaries of one process.
class AddressSpace {
 public:
  // Replaces whatever it overlaps.
  void add(Mapping mapping);
  void keep_only(uint64_t generation);

  // Null outside every binary. Valid until the next change.
  [[nodiscard]] const Mapping* find(RuntimeAddress address) const;
  [[nodiscard]] std::span<const Mapping> mappings() const { return mappings_; }
  // It changes whenever they do.
  [[nodiscard]] uint64_t version() const { return version_; }

  // Tells whether an address outside every binary is executable. Unset, none is.
  std::function<bool(RuntimeAddress)> is_generated_code;
  // For code that no file holds. Without it, stacks end there.
  std::unique_ptr<LiveCode> live_code;

 private:
  std::vector<RuntimeAddress> starts_;  // Apart, so that a search touches few cache lines.
  std::vector<Mapping> mappings_;
  uint64_t version_ = 0;
};

}  // namespace sprof::symbolizer
