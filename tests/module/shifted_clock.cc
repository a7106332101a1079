// Preloaded into a server, it sets the wall clock off by HOTKV_CLOCK_SHIFT_S seconds. Or it stops the module's two
// clocks at the microseconds in the file HOTKV_CLOCK_FILE, or puts both ahead by those in HOTKV_CLOCK_LEAD_FILE.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <ctime>

namespace {

// The file has the steady time, and then the wall time.
bool ReadClockFile(clockid_t clock, timespec& time) {
  const char* path = clock == CLOCK_REALTIME || clock == CLOCK_BOOTTIME ? std::getenv("HOTKV_CLOCK_FILE") : nullptr;
  if (path == nullptr) return false;
  static const int file = open(path, O_RDONLY | O_CLOEXEC);
  std::array<int64_t, 2> times{};
  if (pread(file, times.data(), sizeof times, 0) != sizeof times) return false;
  const int64_t us = times[clock == CLOCK_REALTIME ? 1 : 0];
  time = {.tv_sec = us / 1'000'000, .tv_nsec = us % 1'000'000 * 1000};
  return true;
}

int64_t ReadLeadS(clockid_t clock) {
  const char* path =
      clock == CLOCK_REALTIME || clock == CLOCK_BOOTTIME ? std::getenv("HOTKV_CLOCK_LEAD_FILE") : nullptr;
  if (path == nullptr) return 0;
  static const int file = open(path, O_RDONLY | O_CLOEXEC);
  int64_t lead_us = 0;
  return pread(file, &lead_us, sizeof lead_us, 0) == sizeof lead_us ? lead_us / 1'000'000 : 0;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): the C library's.
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (ReadClockFile(clock, *time)) return 0;
  // Not through dlsym, which allocates, while the allocator reads the clock.
  const auto status = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  const char* shift = clock == CLOCK_REALTIME ? std::getenv("HOTKV_CLOCK_SHIFT_S") : nullptr;
  if (status == 0 && shift != nullptr) time->tv_sec += std::strtol(shift, nullptr, 10);
  if (status == 0) time->tv_sec += ReadLeadS(clock);
  return status;
}

// Valkey binds a module straight to the C library, past the function above.
// NOLINTNEXTLINE(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): the C library's.
extern "C" void* dlopen(const char* path, int flags) noexcept {
  return reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_NEXT, "dlopen"))(path, flags & ~RTLD_DEEPBIND);
}
