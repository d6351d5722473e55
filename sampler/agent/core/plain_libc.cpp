#include "sampler/agent/core/plain_libc.h"

#include <ctime>

#include "sampler/agent/core/system.h"

namespace sprof::agent {
namespace {

// Replacements have no symbol version, so asking for one passes them by.
constinit NextFunction<void*(void*, const void*, size_t)> g_memmove("memmove", kFirstLibcVersion);
constinit NextFunction<void*(void*, int, size_t)> g_memset("memset", kFirstLibcVersion);
constinit NextFunction<void*(const void*, int, size_t)> g_memchr("memchr", kFirstLibcVersion);
constinit NextFunction<int(const void*, const void*, size_t)> g_memcmp("memcmp", kFirstLibcVersion);
constinit NextFunction<size_t(const char*)> g_strlen("strlen", kFirstLibcVersion);
constinit NextFunction<int(clockid_t, timespec*)> g_clock_gettime("clock_gettime", "GLIBC_2.17");
constinit NextFunction<int(clockid_t, timespec*)> g_clock_getres("clock_getres", "GLIBC_2.17");

}  // namespace

void prepare_plain_libc() noexcept {
  look_up(g_memmove, g_memset, g_memchr, g_memcmp, g_strlen, g_clock_gettime, g_clock_getres);
}

extern "C" {

void* __wrap_memcpy(void* to, const void* from, size_t size) {
  return g_memmove.get()(to, from, size);
}

void* __wrap_memmove(void* to, const void* from, size_t size) {
  return g_memmove.get()(to, from, size);
}

void* __wrap_memset(void* to, int value, size_t size) { return g_memset.get()(to, value, size); }

void* __wrap_memchr(const void* bytes, int value, size_t size) {
  return g_memchr.get()(bytes, value, size);
}

int __wrap_memcmp(const void* a, const void* b, size_t size) { return g_memcmp.get()(a, b, size); }

// Clang turns memcmp into this where only equality matters.
int __wrap_bcmp(const void* a, const void* b, size_t size) { return g_memcmp.get()(a, b, size); }

size_t __wrap_strlen(const char* text) { return g_strlen.get()(text); }

int __wrap_clock_gettime(clockid_t clock, timespec* time) {
  return g_clock_gettime.get()(clock, time);
}

int __wrap_clock_getres(clockid_t clock, timespec* step) {
  return g_clock_getres.get()(clock, step);
}
}

}  // namespace sprof::agent
