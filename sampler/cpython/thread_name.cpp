#include "sampler/cpython/thread_name.h"

#include <utility>

#include "sampler/cpython/object_reader.h"

namespace sprof::python {
namespace {

// An object's attributes move when it gets many more, and a new name may get an old one's address.
constexpr uint32_t kCallsPerFullCheck = 64;

}  // namespace

// In every version the argument is {function, boot state}, and that state's second word is what
// Python is to call. Thread.start() gives it a method of the Thread.
void ThreadNameWatch::start(Memory& memory, const Layout& layout, uint64_t argument) noexcept {
  const ObjectReader objects(memory, layout);
  uint64_t method = argument;
  for (int step = 0; step < 2 && method != 0; ++step) method = memory.word(method + 8);
  if (!objects.is(method, "method")) return;
  const uint64_t function = memory.word(method + layout.object_size());
  const uint64_t code = memory.word(function + objects.fields().function_code);
  if (objects.ends_with(memory.word(code + layout.code_name), "_bootstrap")) {
    adopt(memory, layout, memory.word(method + objects.fields().method_self));
  }
}

void ThreadNameWatch::see_stack(Memory& memory, const Layout& layout, const Stack& stack) noexcept {
  if (object_ != 0 || stack.root == nullptr || stack.root->identity == last_root_) return;
  const ObjectReader objects(memory, layout);
  if (objects.ends_with(stack.root->name, "_bootstrap") &&
      objects.ends_with(stack.root->file, "threading.py")) {
    adopt(memory, layout, memory.word(stack.root->frame + layout.frame_locals) & ~Layout::kTagBits);
  } else {
    last_root_ = stack.root->identity;
  }
}

void ThreadNameWatch::adopt(Memory& memory, const Layout& layout, uint64_t object) noexcept {
  slot_ = ObjectReader(memory, layout).attribute_slot(object, "_name");
  if (slot_ != 0) object_ = object;
}

std::optional<ThreadName> ThreadNameWatch::take_news(Memory& routine, Memory& memory,
                                                     const Layout& layout) noexcept {
  if (object_ == 0) return std::nullopt;
  const bool check_is_due = ++calls_ % kCallsPerFullCheck == 0;
  uint64_t string = routine.word(slot_);
  if (string == string_ && !check_is_due) return std::nullopt;
  const ObjectReader objects(memory, layout);
  if (calls_ != 1) {
    slot_ = objects.attribute_slot(object_, "_name");
    string = memory.word(slot_);
  }
  string_ = string;
  const Contents text = locate_string(memory, layout, string, ThreadName::kMaxLength);
  ThreadName name{text.character_size, static_cast<uint32_t>(text.range.size), {}};
  if (name.size == 0 || !memory.read(text.range.address, name.bytes.data(), name.size)) {
    return std::nullopt;
  }
  return name;
}

}  // namespace sprof::python
