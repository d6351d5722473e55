// Our thread in the job. It reads what CUPTI has collected, so that the job's threads need not.
#pragma once

namespace sprof::gpu {

[[nodiscard]] bool start_worker() noexcept;
// It once failed to finish, so no other may start.
[[nodiscard]] bool worker_is_stuck() noexcept;
// On any thread. It never waits.
void wake_worker() noexcept;
enum class Ending { kNone, kOfProcess, kOfBlock, kHandOver };
// Has it send all that is left and, unless the process ends, leave CUPTI as far as it can.
// Waits for that until a deadline, and returns false if that has passed. Async-signal-safe.
bool finish_worker(Ending ending) noexcept;

}  // namespace sprof::gpu
