#include "sampler/agent/interpose/exec.h"

#include <alloca.h>
#include <fcntl.h>
#include <spawn.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "base/clock.h"
#include "sampler/agent/core/channel.h"
#include "sampler/agent/core/system.h"
#include "sampler/agent/interpose/signal_handler.h"
#include "sampler/agent/interpose/signal_mask.h"
#include "sampler/protocol/preload_name.h"

namespace sprof::agent {
namespace {

using Strings = char* const*;
using Exec = int(const char*, Strings, Strings);
using FileActions = posix_spawn_file_actions_t;
using Spawn = int(pid_t*, const char*, const FileActions*, const posix_spawnattr_t*, Strings,
                  Strings);

constinit NextFunction<Exec> g_next_execve("execve");
constinit NextFunction<Exec> g_next_execvpe("execvpe");
constinit NextFunction<int(int, Strings, Strings)> g_next_fexecve("fexecve");
// Before glibc 2.36, a look-up without a version gives the obsolete one.
constinit NextFunction<Spawn> g_next_spawn("posix_spawn", "GLIBC_2.15");
constinit NextFunction<Spawn> g_next_spawnp("posix_spawnp", "GLIBC_2.15");
constinit NextFunction<int(const char*)> g_next_system("system");
constinit NextFunction<FILE*(const char*, const char*)> g_next_popen("popen");

// The loader reads the copy for this machine's platform, which lies with the others.
bool is_readable_agent(std::string_view entry) {
  constexpr std::string_view kAnyPlatform = "x86_64/libsprof-agent.so";
  const size_t folder_size = entry.size() - kPreloadedAgent.size();
  auto* const path = static_cast<char*>(alloca(folder_size + kAnyPlatform.size() + 1));
  *std::copy_n(kAnyPlatform.data(), kAnyPlatform.size(),
               std::copy_n(entry.data(), folder_size, path)) = '\0';
  return system_call(SYS_faccessat, AT_FDCWD, path, R_OK) == 0;
}

// The agent may be out of reach by now, in another mount namespace or for another user, and the
// loader would then print an error for the job. Returns its entry in a variable, if that is so.
std::string_view unreadable_agent_in(std::string_view variable) {
  const size_t at =
      variable.starts_with("LD_PRELOAD=") ? variable.find(kPreloadedAgent) : std::string_view::npos;
  if (at == std::string_view::npos) return {};
  size_t start = at;
  while (variable[start - 1] != ':' && variable[start - 1] != ' ' &&
         start > variable.find('=') + 1) {
    --start;
  }
  const std::string_view entry(variable.data() + start, at + kPreloadedAgent.size() - start);
  return is_readable_agent(entry) ? std::string_view() : entry;
}

// `out` may be the variable itself.
void copy_without(std::string_view entry, std::string_view variable, char* out) {
  const auto before = static_cast<size_t>(entry.data() - variable.data());
  std::memmove(out, variable.data(), before);
  std::memmove(out + before, entry.data() + entry.size(),
               variable.size() + 1 - before - entry.size());
}

template <typename Start>
int without_unreadable_agent(Strings environment, Start start) {
  size_t count = 0;
  while (environment != nullptr && environment[count] != nullptr) ++count;
  for (size_t i = 0; i < count; ++i) {
    const std::string_view variable(environment[i]);
    const std::string_view entry = unreadable_agent_in(variable);
    if (entry.empty()) continue;
    // On the stack, as this may be a child of vfork.
    auto** const copy = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
    std::copy_n(environment, count + 1, copy);
    copy[i] = static_cast<char*>(alloca(variable.size()));
    copy_without(entry, variable, copy[i]);
    return start(copy);
  }
  return start(environment);
}

// libc starts these shells by calls that we cannot wrap, and with the job's own environment.
template <typename Start>
auto start_shell(Start start) {
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    const std::string_view entry = unreadable_agent_in(*variable);
    if (!entry.empty()) copy_without(entry, *variable, *variable);
  }
  const InheritedMask mask;
  const InheritedAction action;
  return start();
}

template <typename Start>
int start_program(Strings environment, Start start) {
  const InheritedMask mask;
  const InheritedAction action;
  return without_unreadable_agent(environment, start);
}

// Tells the recorder when this program stopped running, so that it can account for the next
// one's start, and can notice if that one comes up without an agent.
template <typename Start>
int replace_program(Strings environment, Start start) {
  const bool sampled = g_channel.belongs_to_caller();
  if (sampled) {
    g_channel.control().exec_tid.store(static_cast<uint32_t>(system_call(SYS_gettid)));
    g_channel.control().exec_cpu_ns.store(read_clock_ns(CLOCK_THREAD_CPUTIME_ID));
  }
  const int result = start_program(environment, start);
  if (sampled) g_channel.control().exec_cpu_ns.store(0);
  return result;
}

int run_exec(NextFunction<Exec>& exec, const char* program, Strings arguments,
             Strings environment) {
  return replace_program(
      environment, [&](Strings variables) { return exec.get()(program, arguments, variables); });
}

enum class AfterList { kNothing, kEnvironment };

// For execl and its kin, whose arguments end with a null pointer.
int run_exec_list(NextFunction<Exec>& exec, const char* program, const char* first, va_list rest,
                  AfterList after) {
  va_list counted;
  va_copy(counted, rest);
  size_t count = 1;
  while (va_arg(counted, char*) != nullptr) ++count;
  va_end(counted);
  auto** const arguments = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (size_t i = 1; i <= count; ++i) arguments[i] = va_arg(rest, char*);
  return run_exec(exec, program, arguments,
                  after == AfterList::kEnvironment ? va_arg(rest, Strings) : environ);
}

}  // namespace

void prepare_exec() noexcept {
  look_up(g_next_execve, g_next_execvpe, g_next_fexecve, g_next_spawn, g_next_spawnp);
}

SPROF_EXPORT int execve(const char* path, Strings arguments, Strings environment) noexcept {
  return run_exec(g_next_execve, path, arguments, environment);
}

SPROF_EXPORT int execvpe(const char* file, Strings arguments, Strings environment) noexcept {
  return run_exec(g_next_execvpe, file, arguments, environment);
}

SPROF_EXPORT int execv(const char* path, Strings arguments) noexcept {
  return run_exec(g_next_execve, path, arguments, environ);
}

SPROF_EXPORT int execvp(const char* file, Strings arguments) noexcept {
  return run_exec(g_next_execvpe, file, arguments, environ);
}

SPROF_EXPORT int execl(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = run_exec_list(g_next_execve, path, first, rest, AfterList::kNothing);
  va_end(rest);
  return result;
}

SPROF_EXPORT int execle(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = run_exec_list(g_next_execve, path, first, rest, AfterList::kEnvironment);
  va_end(rest);
  return result;
}

SPROF_EXPORT int execlp(const char* file, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = run_exec_list(g_next_execvpe, file, first, rest, AfterList::kNothing);
  va_end(rest);
  return result;
}

SPROF_EXPORT int fexecve(int fd, Strings arguments, Strings environment) noexcept {
  return replace_program(environment, [&](Strings variables) {
    return g_next_fexecve.get()(fd, arguments, variables);
  });
}

// libc may be too old to have this.
SPROF_EXPORT int execveat(int directory, const char* path, Strings arguments, Strings environment,
                          int flags) noexcept {
  return replace_program(environment, [&](Strings variables) {
    return as_libc_result(system_call(SYS_execveat, directory, path, arguments, variables, flags));
  });
}

SPROF_EXPORT int posix_spawn(pid_t* pid, const char* path, const FileActions* actions,
                             const posix_spawnattr_t* attributes, Strings arguments,
                             Strings environment) {
  return start_program(environment, [&](Strings variables) {
    return g_next_spawn.get()(pid, path, actions, attributes, arguments, variables);
  });
}

SPROF_EXPORT int posix_spawnp(pid_t* pid, const char* file, const FileActions* actions,
                              const posix_spawnattr_t* attributes, Strings arguments,
                              Strings environment) {
  return start_program(environment, [&](Strings variables) {
    return g_next_spawnp.get()(pid, file, actions, attributes, arguments, variables);
  });
}

SPROF_EXPORT int system(const char* command) {
  return start_shell([&] { return g_next_system.get()(command); });
}

SPROF_EXPORT FILE* popen(const char* command, const char* mode) {
  return start_shell([&] { return g_next_popen.get()(command, mode); });
}

}  // namespace sprof::agent
