// Which rank a process has, from what it and its relatives say.
#pragma once

#include <map>
#include <string>

namespace sprof::sampler {

class RankClaims {
 public:
  // `variable` is the rank in the environment of a program that starts; it may be empty.
  void begin_program(std::string variable);
  void see_variable(std::string variable);
  void join_group(std::string rank) { in_group_ = std::move(rank); }

  [[nodiscard]] bool has_joined_group() const { return !in_group_.empty(); }
  // Empty if it has none.
  [[nodiscard]] std::string rank() const;

  struct Relative {
    int parent_pid = 0;
    RankClaims* claims = nullptr;
  };
  // What a member of a process group starts, such as a DataLoader's worker, has its rank. What
  // started it is a launcher and has none, unless it joins too. `family` is by pid.
  static void relate(const std::map<int, Relative>& family);

 private:
  std::string at_start_;
  std::string variable_;
  unsigned changes_ = 0;  // Of the variable.
  std::string in_group_;
  // These two outlast the relatives that they came from.
  std::string inherited_;
  bool has_launched_ = false;
};

}  // namespace sprof::sampler
