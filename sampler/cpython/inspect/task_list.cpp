#include "sampler/cpython/inspect/task_list.h"

#include <algorithm>

#include "base/clock.h"
#include "sampler/cpython/object_reader.h"

namespace sprof::python {
namespace {

constexpr size_t kMaxTasks = 65536;
// Listing a task takes about a microsecond. Beyond a few, that is kept to 2% of the time.
constexpr size_t kTasksListedForFree = 64;
constexpr uint64_t kPausePerTaskNs = 50 * kNsPerUs;
// Linux takes no more than 1,024 ranges in a call.
constexpr size_t kBatchSize = 512;

// As far as the fields that are needed.
using TaskWords = std::array<uint64_t, 32>;

template <typename Words>
Words read_words(Memory& memory, uint64_t address) {
  Words words{};
  memory.read_some(address, words.data(), sizeof(words));
  return words;
}

// The word at `offset` in each object.
std::vector<uint64_t> read_fields(Memory& memory, std::span<const uint64_t> objects,
                                  uint64_t offset) {
  std::vector<uint64_t> values(objects.size());
  std::array<MemoryRange, kBatchSize> ranges;
  for (size_t done = 0; done < objects.size(); done += kBatchSize) {
    const size_t count = std::min(kBatchSize, objects.size() - done);
    for (size_t i = 0; i < count; ++i) ranges[i] = {objects[done + i] + offset, 8};
    memory.gather_or_zero({ranges.data(), count}, &values[done]);
  }
  return values;
}

// Before 3.14.
uint64_t find_running_loop(Memory& memory, const Layout& layout, uint64_t thread_state) {
  if (layout.minor == 13) return memory.word(thread_state + layout.thread_size);
  const uint64_t loop =
      ObjectReader(memory, layout)
          .item(memory.word(thread_state + layout.thread_dict), "__asyncio_running_event_loop__");
  // At first it was wrapped in a holder.
  return loop != 0 && layout.minor <= 11 ? memory.word(loop + layout.object_size()) : loop;
}

uint64_t find_registry(Memory& memory, const Layout& layout, uint64_t thread_state) {
  constexpr uint64_t kThreadInterpreter = 16;
  const ObjectReader objects(memory, layout);
  const uint64_t sys_modules =
      memory.word(memory.word(thread_state + kThreadInterpreter) + layout.interpreter_modules);
  const uint64_t weak_set =
      objects.attribute(objects.item(sys_modules, "asyncio.tasks"),
                        layout.minor <= 11 ? "_all_tasks" : "_scheduled_tasks");
  const uint64_t set = objects.attribute(weak_set, "data");
  return objects.is(set, "set") ? set : 0;
}

// A task has the future that it waits for, its coroutine, its name and its context in a row.
uint32_t find_waiter_offset(Memory& memory, const Layout& layout, uint64_t task) {
  const ObjectReader objects(memory, layout);
  const auto words = read_words<TaskWords>(memory, task);
  for (uint32_t i = layout.object_size() / 8 + 4; i + 3 < words.size(); ++i) {
    if (objects.is(words[i + 1], "coroutine") &&
        (objects.is(words[i + 3], "_contextvars.Context") || objects.is(words[i + 3], "Context"))) {
      return 8 * i;
    }
  }
  return 0;
}

// How far into a task of this loop its link lies; zero if it is in none.
uint64_t find_link_offset(Memory& memory, const Layout& layout, uint64_t link, uint64_t loop) {
  const auto before = read_words<TaskWords>(memory, link - sizeof(TaskWords));
  const auto field = std::find(before.rbegin(), before.rend(), loop);
  return field != before.rend() ? 8 * (field - before.rbegin() + 1) + layout.object_size() : 0;
}

}  // namespace

void TaskList::update(Memory& memory, const Interpreter& interpreter, uint64_t thread_state,
                      uint64_t now_ns) {
  if (now_ns < next_update_ns_) return;
  tasks_.clear();
  const size_t work = interpreter.layout.minor >= 14
                          ? list_linked(memory, interpreter.layout, thread_state)
                          : list_registered(memory, interpreter, thread_state);
  keep_waiting(memory, interpreter.layout);
  next_update_ns_ = work > kTasksListedForFree ? now_ns + work * kPausePerTaskNs : 0;
}

std::span<const uint64_t> TaskList::choose(size_t count, std::minstd_rand& random) {
  if (count >= tasks_.size()) return tasks_;
  for (size_t i = 0; i < count; ++i) {
    std::swap(tasks_[i], tasks_[std::uniform_int_distribution(i, tasks_.size() - 1)(random)]);
  }
  return std::span(tasks_).first(count);
}

// The private part of a thread state has its loop, the running task, and soon after the head of a
// circular list of tasks. Their places change between patch releases.
size_t TaskList::list_linked(Memory& memory, const Layout& layout, uint64_t thread_state) {
  const uint64_t start = thread_state + layout.thread_size;
  const auto words = read_words<std::array<uint64_t, 32>>(memory, start);
  for (size_t i = 3; i + 1 < words.size(); ++i) {
    const uint64_t head = start + 8 * i;
    const uint64_t newest = words[i + 1];
    if (words[i - 1] != 0 && words[i - 2] != 0) continue;
    if (words[i] < kPageSize || newest < kPageSize || newest == head) continue;
    if (memory.word(newest) != head) continue;
    loop_ = words[i - 2] != 0 ? words[i - 2] : words[i - 3];
    // Tasks of the thread's earlier loops may linger, but they are older.
    const uint64_t offset = loop_ != 0 ? find_link_offset(memory, layout, newest, loop_) : 0;
    if (offset == 0) continue;
    for (uint64_t link = newest; link != head && link != 0 && tasks_.size() < kMaxTasks;
         link = memory.word(link + 8)) {
      tasks_.push_back(link - offset);
    }
    break;
  }
  return tasks_.size();
}

size_t TaskList::list_registered(Memory& memory, const Interpreter& interpreter,
                                 uint64_t thread_state) {
  constexpr size_t kSlotsPerTask = 4;
  constexpr size_t kWorkOfFindingRegistry = 2000;
  const Layout& layout = interpreter.layout;
  loop_ = find_running_loop(memory, layout, thread_state);
  if (loop_ == 0) return 0;
  if (registry_ == 0) registry_ = find_registry(memory, layout, thread_state);
  if (registry_ == 0) return kWorkOfFindingRegistry;

  const auto [mask, table] =
      read_words<std::array<uint64_t, 2>>(memory, registry_ + ObjectLayout(layout).set_mask);
  // The table is in order of hashes, so its start is as good as any part.
  const size_t slots = std::min<uint64_t>(mask + 1, kMaxTasks * kSlotsPerTask);
  std::vector<uint64_t> references;
  struct Slot {
    uint64_t key, hash;
  };
  std::array<Slot, kBatchSize> batch;
  for (size_t done = 0; done < slots && references.size() < kMaxTasks; done += kBatchSize) {
    const size_t count = std::min(kBatchSize, slots - done);
    if (!memory.read(table + done * sizeof(Slot), batch.data(), count * sizeof(Slot))) break;
    for (const Slot& slot : std::span(batch).first(count)) {
      const bool was_removed = slot.hash == ~0ULL;
      if (slot.key != 0 && !was_removed) references.push_back(slot.key);
    }
  }
  tasks_ = read_fields(memory, references, layout.object_size());
  // A set does not shrink, but its empty slots are quick to pass.
  return tasks_.size() + slots / 64;
}

void TaskList::keep_waiting(Memory& memory, const Layout& layout) {
  constexpr size_t kMaxTrials = 4;
  const auto keep_if = [&](uint64_t offset, auto wanted) {
    const std::vector<uint64_t> values = read_fields(memory, tasks_, offset);
    size_t kept = 0;
    for (size_t i = 0; i < values.size(); ++i) {
      if (wanted(values[i])) tasks_[kept++] = tasks_[i];
    }
    tasks_.resize(kept);
  };
  keep_if(layout.object_size(), [&](uint64_t loop) { return loop == loop_; });
  for (size_t i = 0; i < std::min(tasks_.size(), kMaxTrials) && waiter_offset_ == 0; ++i) {
    waiter_offset_ = find_waiter_offset(memory, layout, tasks_[i]);
  }
  if (waiter_offset_ == 0) return tasks_.clear();
  keep_if(waiter_offset_, [](uint64_t future) { return future != 0; });
}

}  // namespace sprof::python
