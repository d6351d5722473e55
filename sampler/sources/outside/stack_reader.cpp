#include "sampler/sources/outside/stack_reader.h"

#include "base/files.h"
#include "sampler/procfs/remote_memory.h"

namespace sprof::sampler {
namespace {

constexpr uint64_t kUnknownStackCopy = 256 * kKiB;

// Serves reads of the C stack from the copy that was just made of it.
class CopiedStackMemory final : public Memory {
 public:
  CopiedStackMemory(Memory& rest, const symbolizer::StackCopy& stack)
      : rest_(rest), stack_(stack) {}

  size_t gather(std::span<const MemoryRange> ranges, void* out) noexcept override {
    if (ranges.size() == 1) {
      const Bytes copied = slice(stack_.bytes, ranges[0].address - stack_.address, ranges[0].size);
      if (!copied.empty() && copied.size() == ranges[0].size) {
        std::memcpy(out, copied.data(), copied.size());
        return copied.size();
      }
    }
    return rest_.gather(ranges, out);
  }

 private:
  Memory& rest_;
  symbolizer::StackCopy stack_;
};

}  // namespace

RawStack StackReader::read(ThreadHandle& thread, const Registers& registers,
                           const ProgramImage& image) {
  RemoteMemory remote(thread.tid);
  const uint64_t sp = registers.sp();
  const bool top_is_known = thread.stack_top > sp && thread.stack_top - sp < 64 * kMiB;
  const size_t size = remote.read_some(
      sp, stack_.data(),
      top_is_known ? std::min(thread.stack_top - sp, stack_.size()) : kUnknownStackCopy);
  RawStack raw{registers, {sp, {stack_.data(), size}}};
  add_python(raw, thread, image);
  return raw;
}

RawStack StackReader::read_python(ThreadHandle& thread, const ProgramImage& image) {
  RawStack raw{};
  raw.python_only = true;
  add_python(raw, thread, image);
  if (new_code_.empty()) return raw;
  // Code that is still running afterwards cannot have been freed while its strings were read.
  std::vector<NewCode> copied = std::move(new_code_);
  add_python(raw, thread, image);
  std::erase_if(copied, [&](const NewCode& code) {
    return std::ranges::count(raw.python_frames, code.object.identity, &python::Frame::code) == 0;
  });
  new_code_ = std::move(copied);
  return raw;
}

void StackReader::add_python(RawStack& raw, ThreadHandle& thread, const ProgramImage& image) {
  RemoteMemory remote(thread.tid);
  gil_ = thread_state_ = 0;
  new_code_.clear();
  classes_ = {};
  if (!image.interpreter.readable()) return;

  const bool is_same_thread = std::exchange(last_tid_, thread.tid) == thread.tid;
  if (std::exchange(last_runtime_, image.interpreter.runtime) != image.interpreter.runtime ||
      !is_same_thread) {
    replay_.forget();
    walker_.forget_interpreter();
  }
  replay_.begin(remote);
  CopiedStackMemory memory(replay_, raw.stack);
  if (thread.pthread == 0)
    thread.pthread = python::find_pthread(remote, image.interpreter, thread.inner_tid);
  if (thread.pthread == 0) return;
  const python::Stack stack = walker_.walk(memory, image.interpreter, thread.finder, thread.pthread,
                                           {raw.stack.address, raw.stack.bytes.size()});
  read_new_code(remote, image, stack.codes);
  // A running thread may be changing its name.
  if (!stack.frames.empty() && !raw.python_only) {
    thread.name_watch.see_stack(remote, image.interpreter.layout, stack);
    if (const auto name = thread.name_watch.take_news(replay_, remote, image.interpreter.layout)) {
      thread.python_name = python::to_utf8(name->characters(), name->character_size);
    }
  }
  gil_ = stack.gil;
  thread_state_ = stack.state;
  classes_ = stack.classes;
  raw.python_frames = stack.frames;
  // A generator is linked to its caller a moment after it is resumed. Without native frames, that
  // cannot be told from a stack that begins there.
  const bool may_be_unlinked = raw.python_only && stack.root != nullptr &&
                               (stack.root->flags & python::Layout::kCodeCanBeSuspended) != 0;
  raw.python_complete = stack.complete && !may_be_unlinked;
  raw.collecting = stack.collecting;
  raw.holds_gil = stack.holds_gil;
}

void StackReader::read_new_code(Memory& memory, const ProgramImage& image,
                                std::span<const python::CodeObject> codes) {
  const python::Layout& layout = image.interpreter.layout;
  for (const python::CodeObject& object : codes) {
    if (object.identity == 0 || image.code.knows(object.identity)) continue;
    NewCode code{object,
                 locate_string(memory, layout, object.name, python::kMaxTextLength),
                 locate_string(memory, layout, object.file, python::kMaxTextLength),
                 locate_bytes(memory, layout, object.line_table, python::kMaxLineTableSize),
                 {},
                 {}};
    code.traits = read_traits(memory, layout, object, code.name, code.file);
    code.bytes.resize(code.name.range.size + code.file.range.size + code.lines.range.size);
    const MemoryRange ranges[] = {code.name.range, code.file.range, code.lines.range};
    if (memory.gather(ranges, code.bytes.data()) == code.bytes.size()) {
      new_code_.push_back(std::move(code));
    }
  }
}

void StackReader::keep_code(ProgramImage& image, const std::string& directory) const {
  for (const python::ClassName& name : classes_) image.code.add(name);
  for (const NewCode& code : new_code_) {
    const uint64_t name_size = code.name.range.size;
    const uint64_t file_size = code.file.range.size;
    python::Whereabouts where{directory, {}, last_tid_};
    if (code.traits.file_is_relative != 0) {
      where.current_directory = read_link(proc_path(last_tid_, "cwd"));
    }
    image.code.add(
        {code.object.identity, code.object.first_line, slice(code.bytes, 0, name_size),
         code.name.character_size, slice(code.bytes, name_size, file_size),
         code.file.character_size, slice(code.bytes, name_size + file_size), code.traits},
        image.interpreter.layout.minor, where);
  }
}

void StackReader::add_code(Memory& memory, std::span<const python::CodeObject> codes,
                           ProgramImage& image, const std::string& directory) {
  new_code_.clear();
  read_new_code(memory, image, codes);
  keep_code(image, directory);
}

}  // namespace sprof::sampler
