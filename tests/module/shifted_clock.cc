// Preloaded into a server, it sets the wall clock off by HOTKV_CLOCK_SHIFT_S seconds.
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

// NOLINTNEXTLINE(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): the C library's.
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  // Not through dlsym, which allocates, while the allocator reads the clock.
  const auto status = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  const char* shift = clock == CLOCK_REALTIME ? std::getenv("HOTKV_CLOCK_SHIFT_S") : nullptr;
  if (status == 0 && shift != nullptr) time->tv_sec += std::strtol(shift, nullptr, 10);
  return status;
}

// Valkey binds a module straight to the C library, past the function above.
// NOLINTNEXTLINE(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): the C library's.
extern "C" void* dlopen(const char* path, int flags) noexcept {
  return reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_NEXT, "dlopen"))(path, flags & ~RTLD_DEEPBIND);
}
