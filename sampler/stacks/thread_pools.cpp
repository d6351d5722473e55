#include "sampler/stacks/thread_pools.h"

#include <algorithm>
#include <map>

#include "base/files.h"
#include "base/text.h"

namespace sprof::sampler {
namespace {

using Texts = std::initializer_list<std::string_view>;

bool exports(const symbolizer::ElfFile& file, std::string_view name) {
  const symbolizer::MappedSymbols symbols = file.symbols(".dynsym");
  for (size_t i = 0; const auto symbol = symbols.at(i); ++i) {
    if (symbol->st_shndx != SHN_UNDEF && symbols.name_of(*symbol, name.size() + 1) == name)
      return true;
  }
  return false;
}

// These only call BLAS routines, and between the calls spin until other threads have caught up.
bool waits_in_openblas(std::string_view name) {
  return starts_with_any(name, Texts{"exec_blas", "inner_thread", "inner_advanced_thread"}) ||
         contains(name, "getrf_parallel");
}

PoolRole role_in_pthreadpool(std::string_view name) {
  if (name == "pthreadpool_parallelize" ||
      starts_with_any(name, Texts{"wait_for_new_command", "wait_worker_threads"})) {
    return PoolRole::kWaits;
  }
  return name == "thread_main" ||
                 starts_with_any(name, Texts{"pthreadpool_", "thread_parallelize_"})
             ? PoolRole::kMember
             : PoolRole::kNone;
}

}  // namespace

bool is_openblas(symbolizer::Binary& binary) {
  const std::string_view name = base_name(binary.path());
  if (!name.starts_with("lib")) return false;
  if (contains(name, "openblas")) return true;
  if (!starts_with_any(name, Texts{"libblas", "libcblas", "liblapack"})) return false;

  constexpr size_t kMaxBinaries = 256;
  static std::map<uint64_t, bool> by_serial;
  if (by_serial.size() > kMaxBinaries) by_serial.clear();
  const auto [known, is_new] = by_serial.try_emplace(binary.serial(), false);
  if (const symbolizer::ElfFile* file = is_new ? binary.file() : nullptr) {
    known->second = exports(*file, "exec_blas_async");
    file->drop_resident_pages();
  }
  return known->second;
}

bool has_wrapped_pool(std::string_view path) {
  return starts_with_any(base_name(path), Texts{"libpthreadpool", "libtorch_cpu", "libc10.so"});
}

std::optional<agent::ParallelCall> pool_call_of(std::string_view name) {
  if (name.starts_with("pthreadpool_parallelize_")) return agent::ParallelCall::kPoolLoop;
  if (name == "_ZN3c1010ThreadPool3runESt8functionIFvvEE") return agent::ParallelCall::kPoolTask;
  return std::nullopt;
}

PoolRole pool_role(symbolizer::Binary& binary, std::string_view name) {
  if (name == "sched_yield" || name == "__sched_yield") return PoolRole::kYields;
  if (is_openblas(binary)) return waits_in_openblas(name) ? PoolRole::kWaits : PoolRole::kMember;
  if (!has_wrapped_pool(binary.path())) return PoolRole::kNone;
  if (name.starts_with("_ZN3c1010ThreadPool")) return PoolRole::kQueue;
  const PoolRole role = role_in_pthreadpool(name);
  // A stripped build has no names to go by.
  return role == PoolRole::kNone && base_name(binary.path()).starts_with("libpthreadpool")
             ? PoolRole::kMember
             : role;
}

}  // namespace sprof::sampler
