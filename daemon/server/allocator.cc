// glibc's allocator keeps most of what expired keys free, and malloc_trim would stall the loop. jemalloc hands it back
// to the system from a thread of its own.
#include <jemalloc/jemalloc.h>

// With one arena, what the storage thread frees is there for the loop to use, and the other way round.
const char* malloc_conf = "background_thread:true,narenas:1,dirty_decay_ms:2000";
