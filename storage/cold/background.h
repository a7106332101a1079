#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <cstdint>

namespace hotkv {

// The values are niceness. Compactions come before reads, which get slower the more those lag.
enum class ColdWork : uint8_t { kCompacting = 10, kReading = 15 };

// For a thread that works on cold keys. Where cores are few, the loop and the syncs then go first, so clients with hot
// keys do not pay for those with cold ones. If it fails, the thread only keeps its priority.
inline void YieldToHotKeys(ColdWork work) {
  const auto thread = static_cast<id_t>(gettid());
  setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, static_cast<id_t>(getpid())) + static_cast<int>(work));
}

}  // namespace hotkv
