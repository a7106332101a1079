// glibc's allocator keeps most of what expired keys free, and malloc_trim would stall the loop. jemalloc hands it back
// to the system from a thread of its own.
#include <jemalloc/jemalloc.h>

#include <cstddef>
#include <optional>

#include "daemon/service/machine.h"

// With one arena, what the storage thread frees is there for the loop to use, and the other way round.
const char* malloc_conf = "background_thread:true,narenas:1,dirty_decay_ms:2000";

namespace hotkv {
namespace {

// jemalloc keeps the addresses of what it hands back, which in a flood come to hundreds of megabytes. Under a tight
// ulimit -v or -d it has to unmap them at once. A large heap is better off without that: it could get more holes than
// the kernel allows mappings.
void FitAllocatorToLimit() {
  constexpr size_t kTightBytes = size_t{2} << 30;
  if (const std::optional<size_t> limit = AddressSpaceLimit(); limit && *limit < kTightBytes) {
    malloc_conf = "narenas:1,retain:false,dirty_decay_ms:0";
  }
}

// jemalloc reads its settings at the first allocation, which the constructors of shared libraries make before main.
[[gnu::used, gnu::section(".preinit_array")]] void (*const kBeforeLibraries)() = FitAllocatorToLimit;

}  // namespace
}  // namespace hotkv
