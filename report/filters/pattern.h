#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace re2 {
class RE2;
}

namespace sprof::report {

// A user's regular expression. A search takes time in proportion to the text, whatever the pattern.
class Pattern {
 public:
  // Throws Error, naming `flag`, if `text` is none.
  Pattern(const std::string& text, std::string_view flag);

  [[nodiscard]] bool is_found_in(const std::string& text) const;

 private:
  std::shared_ptr<const re2::RE2> expression_;
};

}  // namespace sprof::report
