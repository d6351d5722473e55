#include <random>

#include "sampler/cpython/stack_walker.h"
#include "tests/unit/support.h"

namespace sprof::python {
namespace {

// The memory of a Python 3.11 with one thread, whose two eval calls each run one frame.
class FakeProcess final : public Memory {
 public:
  static constexpr uint64_t kBase = 0x10000, kThreadId = 77;
  static constexpr uint64_t kRuntime = kBase, kInterpreter = kBase + 0x800, kState = kBase + 0xc00;
  static constexpr uint64_t kType = kBase + 0x1000, kCode = kBase + 0x1400, kText = kBase + 0x1800;
  static constexpr uint64_t kOuterFrame = kBase + 0x2000, kInnerFrame = kBase + 0x2100;
  static constexpr uint64_t kInnerCall = kBase + 0x3000, kOuterCall = kBase + 0x3100;

  FakeProcess() {
    const Layout& layout = interpreter_.layout;
    put(kRuntime + layout.runtime_interpreters, kInterpreter);
    put(kInterpreter + layout.interpreter_threads, kState);
    put(kState + layout.thread_id, kThreadId);
    put(kState + layout.thread_top, kInnerCall);
    put(kType + layout.type_name(), kType + 0x100);
    put(kType + 0x100, load<uint32_t>("code"));
    put(kCode + layout.object_type, kType);
    put(kCode + layout.object_size(), 50);
    for (const uint32_t field : {layout.code_name, layout.code_file, layout.code_line_table}) {
      put(kCode + field, kText);
    }
    put(kText + layout.object_size(), 1);
    put(kText + layout.string_state, 0x64);
    add_call(kOuterCall, kState + 0x140, kOuterFrame, 0);
    add_call(kInnerCall, kOuterCall, kInnerFrame, kOuterFrame);
  }

  void put(uint64_t address, uint64_t value) { words_[(address - kBase) / 8] = value; }
  [[nodiscard]] const Layout& layout() const { return interpreter_.layout; }
  [[nodiscard]] std::vector<uint64_t>& words() { return words_; }

  Stack walk(uint64_t thread_id = kThreadId) {
    return walker_->walk(*this, interpreter_, finder_, thread_id, {});
  }

  size_t gather(std::span<const MemoryRange> ranges, void* out) noexcept override {
    size_t size = 0;
    for (const MemoryRange& range : ranges) {
      const Bytes part = slice(std::as_bytes(std::span(words_)), range.address - kBase, range.size);
      std::ranges::copy(part, static_cast<std::byte*>(out) + size);
      size += part.size();
      if (part.size() < range.size) break;
    }
    return size;
  }

 private:
  void add_call(uint64_t cframe, uint64_t outer_cframe, uint64_t frame, uint64_t caller) {
    put(cframe + 8, frame);
    put(cframe + 16, outer_cframe);
    put(frame + layout().frame_code, kCode);
    put(frame + layout().frame_previous, caller);
    put(frame + layout().frame_position, kCode + layout().code_bytecode + 6);
    put(frame + 64, 1ULL << 32);  // is_entry
  }

  std::vector<uint64_t> words_ = std::vector<uint64_t>(0x4000 / 8);
  Interpreter interpreter_{1, kRuntime, 0x030b00f0, layout_for(11, {}).value_or(Layout{})};
  ThreadStateFinder finder_;
  std::unique_ptr<StackWalker> walker_ = std::make_unique<StackWalker>();
};

TEST_CASE("frames are tied to their eval calls", "[python]") {
  FakeProcess process;
  const Stack stack = process.walk();

  REQUIRE(stack.frames.size() == 2);
  CHECK(stack.complete);
  CHECK(stack.frames[0].anchor == FakeProcess::kInnerCall);
  CHECK(stack.frames[1].anchor == FakeProcess::kOuterCall);
  CHECK(stack.frames[0].offset == 6);
  CHECK(process.walk(FakeProcess::kThreadId + 1).frames.empty());
}

TEST_CASE("garbage in a cframe that was just published is passed over", "[python]") {
  for (const uint64_t garbage : {uint64_t{0}, uint64_t{0xdeadbeef0}, FakeProcess::kOuterFrame}) {
    FakeProcess process;
    process.put(FakeProcess::kInnerCall + 8, garbage);
    const Stack stack = process.walk();

    REQUIRE(stack.frames.size() == 1);
    CHECK(stack.complete);
    CHECK(stack.frames[0].anchor == FakeProcess::kOuterCall);
  }
}

TEST_CASE("code at a reused address gets a new identity", "[python]") {
  FakeProcess process;
  const uint64_t before = process.walk().frames[0].code;
  CHECK(process.walk().frames[0].code == before);

  process.put(FakeProcess::kText + process.layout().string_ascii_data, 'g');
  CHECK(process.walk().frames[0].code != before);
}

TEST_CASE("a walk over corrupt memory ends, and gives only frames with real code", "[python]") {
  std::mt19937_64 random(5);
  for (int round = 0; round < 2000; ++round) {
    FakeProcess process;
    for (uint64_t& word : process.words()) {
      if (word == 0 || random() % 8 != 0) continue;
      word = random() % 2 == 0 ? random() : FakeProcess::kBase + random() % 64 * 0x100;
    }
    const Stack stack = process.walk();
    for (const Frame& frame : stack.frames) {
      const auto code = std::ranges::find(stack.codes, frame.code, &CodeObject::identity);
      REQUIRE((code != stack.codes.end() && code->address == FakeProcess::kCode));
    }
  }
}

TEST_CASE("versions and offset tables that are not known are refused", "[python]") {
  std::vector<std::byte> runtime(kDebugOffsetsSize);
  std::memcpy(runtime.data(), "xdebugpy", 8);

  CHECK_FALSE(layout_for(7, runtime));
  CHECK_FALSE(layout_for(14, runtime));
  CHECK_FALSE(layout_for(kNewestMinor + 1, runtime));
}

}  // namespace
}  // namespace sprof::python
