#pragma once

#include <sys/resource.h>
#include <unistd.h>

namespace hotkv {

// For a thread that works on cold keys. Where cores are few, the loop and the syncs then go first, so clients with hot
// keys do not pay for those with cold ones. If it fails, the thread only keeps its priority.
inline void YieldToHotKeys() {
  constexpr int kNiceness = 10;
  const auto thread = static_cast<id_t>(gettid());
  setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, static_cast<id_t>(getpid())) + kNiceness);
}

}  // namespace hotkv
