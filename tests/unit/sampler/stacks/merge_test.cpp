#include "sampler/stacks/merge.h"

#include <deque>

#include "sampler/cpython/frame_chain.h"
#include "tests/unit/support.h"

namespace sprof::sampler {
namespace {

// Frames are added leaf first, and the result is written the same way.
class Halves {
 public:
  Halves& native(const std::string& name, uint64_t sp) {
    native_.push_back({frame(name), sp, name == "eval" || name == "unnamed", name == "eval"});
    return *this;
  }
  Halves& python(const std::string& name, uint64_t anchor = 0) {
    python_.push_back({frame(name), anchor});
    return *this;
  }

  std::string merged(bool native_complete, bool python_complete, bool by_order = false) {
    std::vector<recording::StackFrame> stack;
    merge_stacks({native_, python_, native_complete, python_complete, by_order, frame("CUT")},
                 stack);
    std::string text;
    for (const auto& each : stack) text += (text.empty() ? "" : " ") + each.symbol->function().name;
    return text;
  }

 private:
  recording::StackFrame frame(const std::string& name) {
    return {&symbols_.emplace_back(recording::Function{{}, name})};
  }

  std::deque<recording::Symbol> symbols_;
  std::vector<NamedNativeFrame> native_;
  std::vector<NamedPythonFrame> python_;
};

TEST_CASE("Python frames replace the native frame that holds their anchor", "[merge]") {
  Halves halves;
  halves.native("zlib", 100).native("unnamed", 200).native("sort", 300).native("eval", 400);
  halves.native("main", 500).python("key", 250).python("helper", 450).python("module", 450);

  CHECK(halves.merged(true, true) == "zlib key sort helper module main");
}

TEST_CASE("an eval call that has no frame yet takes none from its caller", "[merge]") {
  Halves halves;
  halves.native("eval", 100).native("call", 200).native("eval", 300).native("main", 400);
  halves.python("module", 350);

  CHECK(halves.merged(true, true) == "eval call module main");
  CHECK(halves.merged(true, true, true) == "eval call module main");
}

TEST_CASE("a failed unwind loses no Python frame", "[merge]") {
  Halves halves;
  halves.native("eval", 100).native("jit", 200).python("inner", 150).python("outer", 900);

  CHECK(halves.merged(false, true) == "inner jit CUT outer");
  CHECK(halves.merged(false, true, true) == "inner jit CUT outer");
}

TEST_CASE("a broken Python chain is marked where it ends", "[merge]") {
  Halves halves;
  halves.native("leaf", 100).native("eval", 200).native("main", 300).python("a").python("b");

  CHECK(halves.merged(true, false) == "leaf a b CUT main");
}

TEST_CASE("a stack whose halves are both cut has one marker", "[merge]") {
  Halves halves;
  halves.native("eval", 100).native("eval", 200).python("a");

  CHECK(halves.merged(false, false, true) == "a CUT");
}

TEST_CASE("a generator that only passes an exception on takes no eval call", "[merge]") {
  Halves halves;
  halves.native("eval", 100).native("throw", 200).native("eval", 300).native("sort", 400);
  halves.native("eval", 500).python("inner").python("outer", python::kSuspended);
  halves.python("key").python("module");

  CHECK(halves.merged(true, true, true) == "inner throw outer key sort module");
}

}  // namespace
}  // namespace sprof::sampler
