#pragma once

#include <map>
#include <vector>

#include "base/int_map.h"
#include "sampler/cpython/inspect/task_list.h"
#include "sampler/cpython/object_reader.h"
#include "sampler/cpython/stack_walker.h"

namespace sprof::python {

// Reads where suspended asyncio tasks stand. It keeps what it has read, so it serves one instant.
class AwaitChains {
 public:
  // The frames of a task, root first, after those of the tasks that wait for it.
  using Chain = std::vector<Frame>;

  AwaitChains(Memory& memory, const Layout& layout, const TaskList& list);

  // A chain for each of these tasks that does not merely wait for another of them.
  [[nodiscard]] std::vector<Chain> read(std::span<const uint64_t> tasks);

  // Those of the chains.
  [[nodiscard]] std::vector<CodeObject> codes() const;

 private:
  struct Task {
    Chain frames;         // Its own. Empty if it is not waiting.
    uint64_t parent = 0;  // The task that waits for it.
    bool has_child = false;
  };

  Task& task_at(uint64_t address);
  Chain read_frames(uint64_t awaitable);
  // Returns what the frame awaits.
  uint64_t append_frame(uint64_t generator, Chain& frames);
  uint64_t awaited_by(uint64_t frame, const std::byte* bytes);
  const CodeObject& code_at(uint64_t address, uint64_t frame);

  uint64_t waiter_of(uint64_t future, int depth);
  uint64_t woken_by(uint64_t callback, int depth);
  bool is_of_loop(uint64_t future);
  std::string_view type_name(uint64_t object);

  Memory& memory_;
  const Layout& layout_;
  const TaskList& list_;
  ObjectReader objects_;
  CodeReader code_reader_;
  std::map<uint64_t, Task> tasks_;
  std::map<uint64_t, CodeObject> codes_;
  std::map<uint64_t, ObjectReader::TypeName> type_names_;
  IntMap<uint64_t> woken_;  // By callback.
};

}  // namespace sprof::python
