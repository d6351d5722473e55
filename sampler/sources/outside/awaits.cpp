#include "sampler/sources/outside/awaits.h"

#include <algorithm>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "recording/markers.h"
#include "sampler/cpython/inspect/await_chains.h"
#include "sampler/procfs/remote_memory.h"

namespace sprof::sampler {
namespace {

using recording::FunctionKind;

// A task takes some 20 us to read. Beyond the fewest, that is kept to 1% of the time.
constexpr size_t kFewestTasks = 8;
constexpr size_t kMostTasks = 512;
constexpr uint64_t kTimePerTaskNs = 2 * kNsPerMs;

// A callback or a task that blocks has its own frames below the loop's.
bool is_idle_loop(const recording::HeldStack& stack) {
  bool in_selector = false;
  for (auto frame = stack.rbegin(); frame != stack.rend(); ++frame) {
    const recording::Function& function = frame->first.function();
    if (function.kind != FunctionKind::kPython) {
      // uvloop has libuv inside, or links to it.
      if (!in_selector && (function.name == "uv_run" || contains(function.file, "/uvloop/"))) {
        return true;
      }
    } else if (function.file.ends_with("/selectors.py")) {
      in_selector = true;
    } else {
      // A native loop has no frame below the one that runs it.
      return in_selector ? function.name.ends_with("_run_once")
                         : function.file.ends_with("/asyncio/runners.py");
    }
  }
  return false;
}

bool can_be_a_poll(std::string_view reason) {
  namespace wait = recording::wait;
  return reason != wait::kGil && reason != wait::kLock && reason != wait::kSleep &&
         reason != wait::kFile && reason != wait::kPageFault && reason != wait::kStopped;
}

// Spends half of what has been saved, so that a burst of waits leaves some for the next.
size_t afford_tasks(size_t wanted, uint64_t now_ns) {
  static uint64_t paid_until_ns = 0;
  if (wanted <= kFewestTasks) return wanted;
  const uint64_t saved = std::min((now_ns - paid_until_ns) / kTimePerTaskNs, 8 * kMostTasks);
  const size_t count = std::min({wanted, kFewestTasks + saved / 2, kMostTasks});
  paid_until_ns = now_ns - (saved - (count - kFewestTasks)) * kTimePerTaskNs;
  return count;
}

AwaitShares name_chains(const std::vector<python::AwaitChains::Chain>& chains,
                        python::CodeTable& code) {
  static const recording::Symbol kMarker(
      {FunctionKind::kMarker, std::string(recording::marker::kAwaiting)});
  AwaitShares shares;
  std::map<std::vector<std::pair<uint64_t, uint64_t>>, size_t> places;
  for (const python::AwaitChains::Chain& chain : chains) {
    recording::HeldStack frames = {{kMarker, 0}};
    std::vector<std::pair<uint64_t, uint64_t>> key;
    for (const python::Frame& frame : chain) {
      const auto named = code.resolve(frame);
      if (!named || named->symbol == nullptr) break;
      frames.emplace_back(*named->symbol, named->position);
      key.emplace_back(frame.code, named->position);
    }
    const auto [place, added] = places.try_emplace(std::move(key), shares.size());
    if (added) shares.push_back({std::move(frames)});
    ++shares[place->second].tasks;
  }
  return shares;
}

// The loop itself always polls descriptors, whatever a task waits for.
}  // namespace

AwaitShares read_awaits(StackReader& reader, ThreadHandle& thread,
                        const recording::HeldStack& stack, std::string_view reason,
                        ProgramImage& image, const std::string& directory) {
  static std::minstd_rand random(static_cast<unsigned>(monotonic_ns()));
  if (reader.thread_state() == 0 || !can_be_a_poll(reason) || !is_idle_loop(stack)) return {};
  RemoteMemory memory(thread.tid);
  const uint64_t now_ns = monotonic_ns();
  thread.tasks.update(memory, image.interpreter, reader.thread_state(), now_ns);
  python::AwaitChains chains(memory, image.interpreter.layout, thread.tasks);
  const auto found =
      chains.read(thread.tasks.choose(afford_tasks(thread.tasks.size(), now_ns), random));
  reader.add_code(memory, chains.codes(), image, directory);
  return name_chains(found, image.code);
}

}  // namespace sprof::sampler
