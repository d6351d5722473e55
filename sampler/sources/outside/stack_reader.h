#pragma once

#include "sampler/cpython/inspect/task_list.h"
#include "sampler/cpython/replay_memory.h"
#include "sampler/cpython/thread_name.h"
#include "sampler/stacks/stack_resolver.h"

namespace sprof::sampler {

// What is known of a thread that helps to read its stack from outside.
struct ThreadHandle {
  int tid = 0;
  uint32_t inner_tid = 0;
  uint64_t pthread = 0;         // Zero until known.
  uint64_t stack_top = 0;       // Zero until known.
  uint64_t region_address = 0;  // Zero without an agent.
  python::ThreadStateFinder finder{};
  python::ThreadNameWatch name_watch{};
  std::string python_name{};  // As of the last read. Empty unless threading started the thread.
  python::TaskList tasks{};
};

// Copies the stack of another process's thread that stands still. One serves all threads.
class StackReader {
 public:
  // The result lasts until the next call. It does no more than read, as the thread may wake or be
  // held; the caller decides whether it is good, and then calls keep_code().
  [[nodiscard]] RawStack read(ThreadHandle& thread, const Registers& registers,
                              const ProgramImage& image);
  // The same for its Python frames alone. The thread may be running, and then they may be torn.
  [[nodiscard]] RawStack read_python(ThreadHandle& thread, const ProgramImage& image);
  // Adds the code objects that the last read met for the first time.
  void keep_code(ProgramImage& image, const std::string& directory) const;
  // Adds further code objects of the same process.
  void add_code(Memory& memory, std::span<const python::CodeObject> codes, ProgramImage& image,
                const std::string& directory);

  // The address of the last thread's GIL, or zero.
  [[nodiscard]] uint64_t gil() const { return gil_; }
  // The address of its PyThreadState, or zero.
  [[nodiscard]] uint64_t thread_state() const { return thread_state_; }

 private:
  struct NewCode {
    python::CodeObject object;
    python::Contents name, file, lines;
    python::CodeTraits traits;
    std::vector<std::byte> bytes;
  };

  void add_python(RawStack& raw, ThreadHandle& thread, const ProgramImage& image);
  void read_new_code(Memory& memory, const ProgramImage& image,
                     std::span<const python::CodeObject> codes);

  uint64_t gil_ = 0;
  uint64_t thread_state_ = 0;
  int last_tid_ = 0;
  uint64_t last_runtime_ = 0;
  std::vector<NewCode> new_code_;
  std::span<const python::ClassName> classes_;
  ReplayMemory replay_;
  python::StackWalker walker_;
  std::array<std::byte, 1 * kMiB> stack_;
};

}  // namespace sprof::sampler
