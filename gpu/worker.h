// Our thread in the job. It reads what CUPTI has collected, so that the job's threads need not.
#pragma once

namespace sprof::gpu {

[[nodiscard]] bool start_worker() noexcept;
// On any thread. It never waits.
void wake_worker() noexcept;
enum class Ending { kNone, kOfProcess, kOfBlock };
// Has it send all that is left, and waits for that until a deadline. False if that has passed.
bool finish_worker(Ending ending) noexcept;

}  // namespace sprof::gpu
