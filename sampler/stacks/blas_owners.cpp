#include "sampler/stacks/blas_owners.h"

#include <algorithm>

#include "sampler/stacks/thread_pools.h"

namespace sprof::sampler {
namespace {

using symbolizer::RuntimeAddress;
using Message = agent::SampleMessage;
using symbolizer::Mapping;
using symbolizer::NativeFrame;
using symbolizer::StackCopy;
using symbolizer::UnwindRule;

constexpr uint64_t kWord = sizeof(uint64_t);

uint64_t word_at(const StackCopy& stack, uint64_t address) {
  return try_load<uint64_t>(stack.bytes, address - stack.address).value_or(0);
}

bool is_in_openblas(const NativeFrame& frame) {
  return frame.mapping != nullptr && is_openblas(*frame.mapping->binary);
}

bool is_return_address(const Mapping* mapping, RuntimeAddress address) {
  if (mapping == nullptr) return false;
  const symbolizer::ElfAddress call = mapping->bias.to_elf(address - 1);
  return mapping->binary->is_code(call) &&
         mapping->binary->site(call).call != symbolizer::Call::Kind::kNone;
}

// Where the unwind tables put the caller's stack pointer, if these two registers tell.
std::optional<uint64_t> callers_sp(const Mapping& mapping, RuntimeAddress address, uint64_t sp,
                                   std::optional<uint64_t> fp) {
  const UnwindRule rule = mapping.binary->site(mapping.bias.to_elf(address)).rule;
  const UnwindRule::Value& value = rule.frame_address;
  if (rule.kind != UnwindRule::Kind::kOrdinary || value.indirect) return std::nullopt;
  if (value.base == Registers::kSp) return sp + value.offset;
  return value.base == Registers::kFp && fp ? std::optional(*fp + value.offset) : std::nullopt;
}

}  // namespace

void BlasOwners::add_candidate(const Message& message, RawStack raw, std::string region) {
  // Entries stay behind only where the sample was lost.
  constexpr size_t kMaxWorkers = 1024;
  constexpr size_t kMaxCallers = 16;
  if (by_worker_.size() > kMaxWorkers) by_worker_.clear();
  std::vector<Caller>& callers = by_worker_[message.tid];
  if ((message.flags & Message::kHasOwner) == 0 || callers.size() > kMaxCallers) callers.clear();
  const std::optional<Registers> call = find_open_call(raw.stack);
  if (!call) return;
  const std::string library = frames_.front().mapping->binary->path();
  std::vector<Job> jobs = find_jobs(raw.stack);
  raw.registers = *call;
  recording::HeldStack stack = resolver_.resolve(raw, image_).frames;
  // These may be left from another call that was made at the same depth.
  while (!stack.empty() && stack.back().first.function().file == library) stack.pop_back();
  callers.push_back({{std::move(stack), std::move(region)},
                     std::move(jobs),
                     (message.flags & Message::kMoreMayCallBlas) != 0});
}

std::optional<BlasOwners::Owner> BlasOwners::take(const Message& message, RawStack& raw) {
  auto entry = by_worker_.extract(message.tid);
  if (!entry || (message.flags & Message::kHasOwner) == 0) return std::nullopt;
  uint64_t entry_address = 0;
  // The loop that waits for work always unwinds. A routine in assembly may not.
  if (unwind(image_.binaries, raw.registers, raw.stack, frames_)) {
    const auto loop = std::find_if(frames_.rbegin(), frames_.rend(), is_in_openblas);
    const auto is_work = [](const NativeFrame& frame) {
      return is_in_openblas(frame) && !frame.mapping->binary->is_plt(frame.elf_address());
    };
    if (loop == frames_.rend() || std::none_of(loop + 1, frames_.rend(), is_work)) {
      return std::nullopt;
    }
    entry_address = loop->sp - 1;
  }
  std::vector<Caller>& callers = entry.mapped();
  if (callers.size() != 1 || callers.front().may_have_rivals) {
    std::erase_if(callers, [&](const Caller& caller) { return !runs_job_of(caller, raw); });
  }
  if (callers.size() != 1) return std::nullopt;
  raw.entry_address = entry_address;
  return std::move(callers.front().owner);
}

std::vector<BlasOwners::Job> BlasOwners::find_jobs(const StackCopy& stack) const {
  // Where a blas_queue_t, which begins with its routine, has had its arguments since GotoBLAS.
  constexpr uint64_t kArguments = 3 * kWord;
  constexpr size_t kMaxJobs = 1024;
  const Mapping& library = *frames_.front().mapping;
  const uint64_t start = frames_.front().sp;
  const auto outside = std::ranges::find_if_not(frames_, is_in_openblas);
  const uint64_t end = outside != frames_.end() ? outside->sp : start;
  std::vector<Job> jobs;
  for (uint64_t address = start; address < end && jobs.size() < kMaxJobs; address += kWord) {
    const Job job{address, RuntimeAddress(word_at(stack, address)),
                  word_at(stack, address + kArguments)};
    if (library.start <= job.routine && job.routine < library.end && start <= job.arguments &&
        job.arguments < end) {
      jobs.push_back(job);
    }
  }
  return jobs;
}

// An earlier run of the same routine left its pointers where this one has put its own.
bool BlasOwners::runs_job_of(const Caller& caller, const RawStack& worker) const {
  const auto holds = [&](uint64_t pointer, const NativeFrame& routine) {
    // The routine's own frame and its callers', and the registers that its callee saved.
    const uint64_t end = worker.stack.address + worker.stack.bytes.size();
    const uint64_t saved = &routine != frames_.data() ? Registers::kRestored.size() * kWord : 0;
    for (uint64_t address = routine.sp - saved; address < end; address += kWord) {
      if (word_at(worker.stack, address) == pointer) return true;
    }
    return std::ranges::count(worker.registers.values, pointer) != 0;
  };
  return std::ranges::any_of(frames_, [&](const NativeFrame& frame) {
    return frame.mapping != nullptr && std::ranges::any_of(caller.jobs, [&](const Job& job) {
             return job.routine == frame.mapping->bias.to_runtime(frame.function) &&
                    (holds(job.arguments, frame) || holds(job.address, frame));
           });
  });
}

// The thread is running, so its registers are not known. But each later call overwrites a return
// address, so a chain of them that is whole from OpenBLAS to the root is still in use.
std::optional<Registers> BlasOwners::find_open_call(const StackCopy& stack) {
  for (uint64_t slot = stack.address; slot + kWord <= stack.address + stack.bytes.size();
       slot += kWord) {
    const RuntimeAddress address(word_at(stack, slot));
    const Mapping* mapping = address ? image_.binaries.find(address - 1) : nullptr;
    if (mapping == nullptr || !is_openblas(*mapping->binary) ||
        !is_return_address(mapping, address)) {
      continue;
    }
    Registers registers;
    registers.values[Registers::kPc] = address.value - 1;
    registers.values[Registers::kSp] = slot + kWord;
    // If the frame needs rbp, that is among the first words that its callee pushed.
    const bool needs_fp = !callers_sp(*mapping, address - 1, slot + kWord, std::nullopt);
    for (size_t i = 1; i <= (needs_fp ? Registers::kRestored.size() : 1); ++i) {
      registers.values[Registers::kFp] = needs_fp ? word_at(stack, slot - i * kWord) : 0;
      if (leads_to_root(registers, stack)) return registers;
    }
  }
  return std::nullopt;
}

// Where a return address was overwritten the unwinder may guess a way past it, which proves
// nothing.
bool BlasOwners::leads_to_root(const Registers& registers, const StackCopy& stack) {
  const RuntimeAddress pc(registers.pc());
  const auto next_sp = callers_sp(*image_.binaries.find(pc), pc, registers.sp(), registers.fp());
  if (!next_sp || *next_sp <= registers.sp()) return false;
  const RuntimeAddress next(word_at(stack, *next_sp - kWord));
  if (!is_return_address(image_.binaries.find(next - 1), next) ||
      !unwind(image_.binaries, registers, stack, frames_)) {
    return false;
  }
  const auto breaks_rule = [](const NativeFrame& frame, const NativeFrame& caller) {
    return frame.mapping != nullptr &&
           callers_sp(*frame.mapping, frame.address, frame.sp, std::nullopt).value_or(caller.sp) !=
               caller.sp;
  };
  return frames_.size() > 1 && frames_[1].sp == *next_sp &&
         std::ranges::adjacent_find(frames_, breaks_rule) == frames_.end();
}

}  // namespace sprof::sampler
