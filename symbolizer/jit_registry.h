#pragma once

#include <unordered_map>

#include "symbolizer/address_space.h"

namespace sprof::symbolizer {

struct JitFunction {
  RuntimeAddress start;
  uint64_t size = 0;
  std::string symbol;
  bool is_global = false;  // A copy that was linked in from another object is not.
};

// LLVM lists each object that it has compiled in the process's memory, for debuggers, whether or
// not one is there. This reads that list: "JIT Compilation Interface" in GDB's manual.
class JitRegistry {
 public:
  // The functions of one object.
  using OnObject = std::function<void(const std::vector<JitFunction>&)>;

  explicit JitRegistry(LiveCode::Read read) : read_(std::move(read)) {}

  // Reports the objects that are new since the last call, oldest first.
  void refresh(const AddressSpace& space, const OnObject& on_object);

 private:
  // struct jit_code_entry
  struct Link {
    RuntimeAddress next, previous, image;
    uint64_t size;
  };

  struct List {
    RuntimeAddress descriptor{};  // Zero if the library has none.
    // Of the objects that were reported: the address of each one's link, and of its image.
    std::unordered_map<uint64_t, RuntimeAddress> seen{};
  };

  void find_lists(const AddressSpace& space);
  void follow(List& list, const OnObject& on_object);
  template <typename T>
  [[nodiscard]] std::optional<T> read(RuntimeAddress address) const;

  LiveCode::Read read_;
  uint64_t space_version_ = 0;
  IntPairMap<List> lists_;  // By binary and bias.
};

}  // namespace sprof::symbolizer
