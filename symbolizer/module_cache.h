#pragma once

#include <map>

#include "symbolizer/module.h"

namespace sprof::symbolizer {

// What a process says of a module that it has loaded. Either trait may be unknown.
struct ModuleIdentity {
  std::string path;
  std::string build_id;
  uint64_t program_headers_hash = 0;

  auto operator<=>(const ModuleIdentity&) const = default;
};

// Shares modules between processes, and keeps their memory bounded.
class ModuleCache {
 public:
  // Opens the file at once, as it may be deleted or replaced later. `pid` is a process that has
  // loaded it, perhaps in another mount namespace.
  [[nodiscard]] std::shared_ptr<Module> get(const ModuleIdentity& identity, int pid);
  [[nodiscard]] std::shared_ptr<Module> vdso();

  // Cheap when there is nothing to do. Call it between samples.
  void limit_memory();

 private:
  std::map<ModuleIdentity, std::shared_ptr<Module>> modules_;
  std::shared_ptr<Module> vdso_;
  uint64_t faults_at_last_check_ = 0;
  uint64_t resident_after_drop_ = 0;
};

}  // namespace sprof::symbolizer
