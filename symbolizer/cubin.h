#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace sprof::symbolizer {

struct CubinLine {
  std::string function;  // Of a device function, mangled or plain. Empty for the kernel itself.
  std::string file;
  uint32_t line = 0;
};

// The source lines of one compiled CUDA module. It keeps its tables, and not the image.
class Cubin {
 public:
  // Null if `image` is no cubin. Any bytes are safe.
  static std::unique_ptr<Cubin> parse(std::string image);

  // Outermost first, and then each inlined call. Empty if the instruction has no line.
  [[nodiscard]] std::vector<CubinLine> lines_at(std::string_view mangled_function,
                                                uint64_t offset) const;
  [[nodiscard]] bool has_lines() const { return !rows_.empty(); }

 private:
  class Reader;

  // Every function of a cubin starts at 0, so here an address is (section << 32) + offset.
  struct Range {
    uint64_t address;
    uint64_t size;
  };
  // A device function that was not inlined, but copied into the section of its kernel.
  struct Callee {
    Range range;
    std::string name;
  };
  struct Row {
    uint64_t address;
    uint32_t line;      // 0 ends a function.
    uint32_t file;      // Index into `strings_`.
    uint32_t function;  // Index into `strings_`, of an inlined function.
    uint32_t caller;    // Index of the earlier row that it was inlined into, or kNoCaller.

    bool operator==(const Row&) const = default;
  };
  static constexpr uint32_t kNoCaller = ~0U;

  Cubin() = default;
  [[nodiscard]] std::string_view callee_at(uint64_t address) const;

  std::map<std::string, Range, std::less<>> functions_;
  std::vector<Callee> callees_;  // By address.
  std::vector<Row> rows_;
  std::vector<uint32_t> rows_by_address_;
  std::vector<std::string> strings_;
};

}  // namespace sprof::symbolizer
