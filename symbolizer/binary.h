#pragma once

#include "base/int_map.h"
#include "symbolizer/code_follower.h"
#include "symbolizer/frame_shape.h"
#include "symbolizer/function_ranges.h"
#include "symbolizer/instructions_x86_64.h"
#include "symbolizer/symbol_table.h"
#include "symbolizer/unwind_rules.h"

namespace sprof::symbolizer {

// What is known of one instruction.
struct Site {
  UnwindRule rule;        // From the file's tables, unless they are plainly wrong.
  ElfAddress function{};  // Its function's start, for a cold part too; zero if unknown.
  Call::Kind call = Call::Kind::kNone;  // The one whose last byte this is, if any.
  ElfAddress callee{};                  // If that is direct.
};

// A program or library, shared by the processes that load it. Its tables are read on first use.
class Binary {
 public:
  // `file` is null if the file is gone or is not the one that was loaded.
  Binary(std::string path, std::string build_id, std::unique_ptr<ElfFile> file);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const std::string& build_id() const { return build_id_; }
  [[nodiscard]] uint64_t serial() const { return serial_; }
  // Null if it cannot be read.
  [[nodiscard]] const ElfFile* file();

  [[nodiscard]] bool is_of(const ElfFile& other) const {
    return file_ && file_->same_file_as(other) && file_->unchanged();
  }
  [[nodiscard]] bool is_code(ElfAddress address) const { return !file_ || file_->is_code(address); }
  [[nodiscard]] Site site(ElfAddress address);
  [[nodiscard]] bool has_file() const { return file_ != nullptr; }
  // The rule that the code itself implies, for where the tables fail.
  [[nodiscard]] UnwindRule follow_code(ElfAddress pc, bool after_call);
  [[nodiscard]] std::optional<FrameShape> frame_shape(ElfAddress pc, bool after_call);
  // The GOT slot that the call before `return_address` goes through, itself or by the PLT, or zero.
  [[nodiscard]] ElfAddress call_slot(ElfAddress return_address);
  [[nodiscard]] bool is_plt(ElfAddress address) const;

  // The mangled name of the function that begins at `start`; empty if it has none.
  [[nodiscard]] std::string name_at(ElfAddress start);

  // What tells that function from others of its name in this binary. See SymbolTable::unit_of.
  [[nodiscard]] std::string unit_of(ElfAddress start, const std::string& name);

  // The starts of the other functions that the one at `start` branches to. Its jumps lead to its
  // tail calls, and to the cold part that the compiler split off.
  [[nodiscard]] std::vector<ElfAddress> targets(Branch branch, ElfAddress start);
  [[nodiscard]] bool jumps_to(ElfAddress start, ElfAddress target);
  // Whether the function at `start` is seen to leave only by returning, and never by a tail call.
  [[nodiscard]] bool only_returns(ElfAddress start);
  // Zero if unknown.
  [[nodiscard]] uint64_t function_size(ElfAddress start);

  [[nodiscard]] size_t cached_sites() const {
    return sites_.size() + wholes_.size() + shapes_.size() + jumps_.size() + follower_.size();
  }
  void forget_sites();
  // Drops the file's pages that look-ups have made resident since the last call.
  void drop_resident_pages();

 private:
  struct Tables {
    Tables(const ElfFile& file, const std::string& path);
    std::unique_ptr<ElfFile> debug_file;
    SymbolTable symbols;
    FunctionRanges ranges;
    UnwindRules rules;
  };

  Tables* tables();
  Site look_up(ElfAddress address);
  ElfAddress whole_function(ElfAddress start);
  bool tables_miss_frame(ElfAddress start);
  [[nodiscard]] CodeReader code_reader() const;
  [[nodiscard]] Instruction instruction_at(ElfAddress address) const;

  std::string path_;
  std::string build_id_;
  uint64_t serial_;
  std::unique_ptr<ElfFile> file_;
  std::unique_ptr<Tables> tables_;
  bool touched_ = false;
  IntMap<uint32_t> site_index_;
  std::vector<Site> sites_;
  IntMap<std::optional<FrameShape>> shapes_;
  IntMap<ElfAddress> wholes_;
  IntPairMap<bool> jumps_;  // By start and target. A zero target stands for any.
  CodeFollower follower_;
};

}  // namespace sprof::symbolizer
