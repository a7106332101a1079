// What the operating system gives this process, and what it uses.
#pragma once

#include <cstddef>

namespace hotkv {

// The machine's memory, or the lowest limit of the control groups around this process.
size_t UsableMemoryBytes();
size_t ResidentBytes();

// Raises the limit on open files toward `wanted`, as far as the system allows, and returns the limit.
size_t RaiseDescriptorLimit(size_t wanted);

}  // namespace hotkv
