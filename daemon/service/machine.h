// What the operating system gives this process, and what it uses.
#pragma once

#include <cstddef>
#include <optional>

namespace hotkv {

// The machine's memory, or the lowest limit of the control groups around this process.
size_t UsableMemoryBytes();
// The lower of ulimit -v and ulimit -d, if either is set. They count what is mapped, whether or not it is in use.
std::optional<size_t> AddressSpaceLimit();
size_t ResidentBytes();
// The CPUs that the process may run on, or the fewer that the quota of a control group amounts to.
size_t UsableCpus();

// Raises the limit on open files toward `wanted`, as far as the system allows, and returns the limit.
size_t RaiseDescriptorLimit(size_t wanted);

}  // namespace hotkv
