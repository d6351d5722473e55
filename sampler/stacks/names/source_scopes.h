#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sprof::python {

// The classes and functions of a source file. Before 3.11 a code object does not know its
// qualified name, so it is worked out from these.
class SourceScopes {
 public:
  explicit SourceScopes(std::string_view source);

  // `Linear.forward` for `forward`. Just `name` if the source has no such definition there.
  [[nodiscard]] std::string qualify(const std::string& name, uint32_t first_line) const;

 private:
  struct Scope {
    std::string name;
    std::string qualified_name;
    bool is_function;
    size_t indent;
    uint32_t first_line;  // Of its first decorator.
    uint32_t header_line;
    uint32_t body_line;  // The last line of its header.
    uint32_t last_line;
  };

  void add_statement(std::string_view text, size_t indent, uint32_t first_line, uint32_t last_line);
  [[nodiscard]] static std::string prefix_inside(const Scope& scope);

  std::vector<Scope> scopes_;  // In source order.
  std::vector<size_t> open_;
  uint32_t decorator_line_ = 0;
};

}  // namespace sprof::python
