// The agent's way to the kernel and to the functions that it wraps.
#pragma once

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>

#include "base/bytes.h"

#define SPROF_EXPORT extern "C" __attribute__((visibility("default")))
// Other TLS models may allocate on first use, which a signal handler must not.
#define SPROF_THREAD_LOCAL __attribute__((tls_model("initial-exec"))) constinit thread_local

namespace sprof::agent {

// It is ignored by default, so a stray one, after exec for example, does no harm.
constexpr int kSampleSignal = SIGURG;
constexpr uint64_t kSampleSignalBit = 1ULL << (kSampleSignal - 1);

// Returns the result or minus errno, and leaves errno alone. libc's wrappers will not do: some are
// cancellation points, and any may be replaced by another preloaded library.
template <typename... Args>
long system_call(long number, Args... args) noexcept {
  const int saved_errno = errno;
  long result = ::syscall(number, args...);
  if (result == -1) result = -errno;
  errno = saved_errno;
  return result;
}

// Null on failure.
inline std::byte* map_memory(size_t size, int protection, int flags, long fd = -1) noexcept {
  const long result = system_call(SYS_mmap, nullptr, size, protection, flags, fd, 0L);
  return result < 0 ? nullptr : to_pointer<std::byte>(static_cast<uint64_t>(result));
}

// The agent keeps no descriptor beyond the call that opened it, so the job may close them all.
class TransientFd {
 public:
  explicit TransientFd(long result) noexcept : result_(result) {}
  TransientFd(const TransientFd&) = delete;
  TransientFd& operator=(const TransientFd&) = delete;
  ~TransientFd() {
    if (result_ >= 0) system_call(SYS_close, result_);
  }

  // Minus errno if it could not be opened.
  [[nodiscard]] long get() const noexcept { return result_; }
  explicit operator bool() const noexcept { return result_ >= 0; }

 private:
  long result_;
};

// Changes the calling thread's real signal mask, and returns the previous one.
inline uint64_t change_signal_mask(int how, uint64_t signals) noexcept {
  uint64_t previous = 0;
  system_call(SYS_rt_sigprocmask, how, &signals, &previous, sizeof(signals));
  return previous;
}

// The definition that a wrapper hides. It is looked up on first use, since another library's
// constructor may call the wrapper before ours has run.
template <typename Signature>
class NextFunction {
 public:
  explicit constexpr NextFunction(const char* name) noexcept : name_(name) {}

  Signature* get() noexcept {
    Signature* function = function_.load(std::memory_order_relaxed);
    if (function == nullptr) {
      function = reinterpret_cast<Signature*>(::dlsym(RTLD_NEXT, name_));
      function_.store(function, std::memory_order_relaxed);
    }
    return function;
  }

 private:
  const char* name_;
  std::atomic<Signature*> function_ = nullptr;
};

}  // namespace sprof::agent
