#pragma once

// What the parts of the stand-in CUPTI ask of each other. All of it needs the machine's lock.

#include "tests/cuda/machine.h"

namespace standin {

// cuptiGetVersion's numbers.
constexpr int64_t kCupti12_4 = 22;
constexpr int64_t kCupti12_8 = 26;
constexpr int64_t kCupti12_9 = 27;
constexpr int64_t kCupti13_0 = 130000;
constexpr int64_t kCupti13_1 = 130100;
constexpr int64_t kCupti13_3 = 130300;

// The error that `call` must return, if any: it is out of order, or was told to fail.
CUptiResult admit(const char* call);
// Records a violation, and returns `result`.
CUptiResult reject(const char* call, const std::string& why,
                   CUptiResult result = CUPTI_ERROR_INVALID_PARAMETER);
// Notes that the job's own profiler has come, if `callback` is not in the injected library. That
// needs no subscriber, and may ask for what sprof must not.
void note_client(const void* callback);
bool is_jobs_turn();
// The time that records and cuptiGetTimestamp give for a value of now_ns().
uint64_t cupti_time(uint64_t ns);

namespace activity {
void record(const Work& work, uint64_t now);
void disable_all_kinds();
}  // namespace activity

namespace sampling {
void observe(const Work& work);
bool is_enabled(CUcontext context);
bool is_enabled_anywhere();
void module_changed(CUcontext context);
void end_range(CUcontext context);
}  // namespace sampling

}  // namespace standin
