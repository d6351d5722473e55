#pragma once

#include <map>

#include "symbolizer/binary.h"

namespace sprof::symbolizer {

// What a process says of a binary that it has loaded. Either trait may be unknown.
struct BinaryIdentity {
  std::string path;
  std::string build_id;
  uint64_t program_headers_hash = 0;

  auto operator<=>(const BinaryIdentity&) const = default;
};

// Shares binaries between processes, and keeps their memory bounded.
class BinaryCache {
 public:
  // Opens the file at once, as it may be deleted or replaced later. `pid` is a process that has
  // loaded it, perhaps in another mount namespace.
  [[nodiscard]] std::shared_ptr<Binary> get(const BinaryIdentity& identity, int pid);
  [[nodiscard]] std::shared_ptr<Binary> vdso();

  // Cheap when there is nothing to do. Call it between samples.
  void limit_memory();

 private:
  std::map<BinaryIdentity, std::shared_ptr<Binary>> binaries_;
  std::shared_ptr<Binary> vdso_;
  uint64_t faults_at_last_check_ = 0;
  uint64_t resident_after_drop_ = 0;
};

}  // namespace sprof::symbolizer
