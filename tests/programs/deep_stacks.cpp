// Writes a recording of deep stacks of which no two are alike: deep_stacks FILE SEED.
#include <fcntl.h>

#include <random>

#include "base/clock.h"
#include "recording/writer.h"

int main(int count, char** arguments) {
  using namespace sprof;
  using namespace sprof::recording;
  constexpr uint64_t kSamples = 2000;
  constexpr size_t kDepth = 300;
  if (count != 3) return 2;
  Session session;
  session.period_ns = kNsPerMs;
  Writer writer(UniqueFd(::open(arguments[1], O_WRONLY | O_CREAT | O_TRUNC, 0644)), session);
  writer.describe(Thread{1, 1, 42, "python", true});
  std::vector<Symbol> functions;
  functions.reserve(200);
  for (int i = 0; i < 200; ++i) {
    functions.emplace_back(
        Function{FunctionKind::kPython, "walk_" + std::to_string(i), "/home/me/a.py"});
  }
  std::minstd_rand random(std::stoul(arguments[2]));
  std::vector<StackFrame> stack(kDepth);
  for (uint64_t i = 0; i < kSamples; ++i) {
    for (StackFrame& frame : stack) frame = {&functions[random() % functions.size()], 1};
    writer.add({i * kNsPerMs, 1, SampleKind::kUserCpu, kNsPerMs}, stack);
  }
  Statistics totals;
  totals.duration_ns = kSamples * kNsPerMs;
  writer.finish(totals, {});
  return writer.error();
}
