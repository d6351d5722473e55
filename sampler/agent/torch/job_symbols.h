// Functions of the job's libraries, which Python loads out of dlsym's sight.
#pragma once

#include <atomic>
#include <optional>

#include "base/bytes.h"
#include "sampler/cpython/interpreter.h"
#include "sampler/protocol/gpu_link.h"

namespace sprof::agent {

// These take the loader's lock, so they are not for a signal handler.

// The last definition but our own, as any earlier one would be a wrapper too. Zero if there is
// none.
[[nodiscard]] uint64_t find_in_job(const char* symbol) noexcept;

// The first definition in a library that was preloaded ahead of us. Zero if there is none, or if
// the program itself has one.
[[nodiscard]] uint64_t find_before_agent(const char* symbol) noexcept;
// The definition in the binary that holds `address`, or zero.
[[nodiscard]] uint64_t find_beside(uint64_t address, const char* symbol) noexcept;

// Nothing unless its frames can be read.
[[nodiscard]] std::optional<python::Interpreter> find_interpreter() noexcept;

template <typename Signature>
class JobFunction {
 public:
  explicit constexpr JobFunction(const char* symbol) noexcept : symbol_(symbol) {}

  [[nodiscard]] bool is_found() const noexcept {
    return function_.load(std::memory_order_relaxed) != nullptr;
  }
  [[nodiscard]] Wrapped wrapped_by(Signature* hook) noexcept {
    return {symbol_, reinterpret_cast<uint64_t>(get()), reinterpret_cast<uint64_t>(hook)};
  }

  // Null for as long as no library has it, and each such call searches them all.
  [[nodiscard]] Signature* get() noexcept {
    Signature* const known = function_.load(std::memory_order_relaxed);
    return known != nullptr ? known : find();
  }

 private:
  __attribute__((noinline, cold)) Signature* find() noexcept {
    return function_ = to_pointer<Signature>(find_in_job(symbol_));
  }

  const char* symbol_;
  std::atomic<Signature*> function_ = nullptr;
};

}  // namespace sprof::agent
