#include "tests/cuda/machine.h"

#include <pthread.h>

#include <algorithm>
#include <cstdio>

#include "base/clock.h"

namespace standin {
namespace {

constexpr uint64_t kGapNs = 50;  // Between one piece of work on a stream and the next.

}  // namespace

Machine& machine() {
  static Machine* const instance = [] {
    ::pthread_atfork(nullptr, nullptr, [] {
      new (&machine().mutex) std::recursive_mutex;  // Its holder may not have come along.
      machine().forked = machine().initialized;
    });
    return new Machine;
  }();
  return *instance;
}

ThreadState& this_thread() {
  thread_local ThreadState state;
  return state;
}

uint64_t now_ns() { return sprof::monotonic_ns(); }

void spin_until(uint64_t time) {
  while (now_ns() < time) {
  }
}

void violation(const std::string& what) {
  const Lock held = lock();
  if (machine().truth.violations.insert(what).second) {
    std::fprintf(stderr, "stand-in violation: %s\n", what.c_str());
  }
}

bool is_alive(CUcontext context) {
  return std::ranges::any_of(machine().contexts,
                             [&](const CUctx_st& each) { return &each == context && each.alive; });
}

void check_capture(const char* call) {
  if (machine().captures != 0 && !this_thread().is_application &&
      this_thread().capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL) {
    violation(std::string(call) + ": invalidated another thread's graph capture");
  }
}

void submit(Work work, CUstream stream, uint64_t now) {
  if (stream->capture != nullptr) {
    stream->capture->nodes.push_back(work);
    return;
  }
  work.stream = stream;
  work.start = std::max(now, stream->free_at) + kGapNs;
  stream->free_at = work.end();
  stream->in_flight.push_back(work);
  ++work.totals->calls;
  work.totals->ns += work.duration_ns;
  machine().truth.devices[stream->context->device].busy.add(work.start, work.end(), now);
  if (Tool* tool = machine().tool) tool->submitted(work, now);
}

void retire(CUstream stream, uint64_t now) {
  std::deque<Work>& queue = stream->in_flight;
  for (; !queue.empty() && queue.front().end() <= now; queue.pop_front()) {
    if (Tool* tool = machine().tool) tool->finished(queue.front());
  }
}

}  // namespace standin
