#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "recording/records.h"
#include "recording/secrets/search.h"

namespace sprof::recording {

// Puts *** in place of credentials. It knows those in this process's environment, and remembers
// those of a job's commands and environments, to find them where nothing else gives them away.
class Masker {
 public:
  // Of NAME=VALUE entries.
  void learn_from(const std::vector<std::string>& environment);

  // Lines keep their numbers.
  [[nodiscard]] std::string masked(std::string text, TextKind kind = TextKind::kPlain) const;

  [[nodiscard]] Session masked(Session session);
  [[nodiscard]] Process masked(Process process);
  [[nodiscard]] Thread masked(Thread thread) const;
  [[nodiscard]] Progress masked(Progress progress) const;

 private:
  void mask_command(std::vector<std::string>& command);
  void learn(Find find);
  void find_known(std::string_view text, TextKind kind, std::vector<Find>& found) const;

  std::deque<std::string> known_;
  std::deque<std::string> guessed_;  // These are looked for only in commands.
};

}  // namespace sprof::recording
