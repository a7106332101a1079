#include "daemon/service/machine.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>

namespace hotkv {
namespace {

size_t PageBytes() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

// A limit binds every group below it. One that is absent, or "max", is no limit.
size_t LowestLimit(const std::string& mount, std::filesystem::path group, const char* file, size_t lowest) {
  for (;; group = group.parent_path()) {
    if (size_t limit = 0; std::ifstream(mount + (group / file).string()) >> limit) lowest = std::min(lowest, limit);
    if (!group.has_relative_path()) return lowest;
  }
}

}  // namespace

// libuv 1.44 has a call for this, but it knows only version 1 of control groups, and Debian 12 runs version 2.
size_t UsableMemoryBytes() {
  size_t bytes = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * PageBytes();
  std::ifstream groups("/proc/self/cgroup");
  for (std::string id, controllers, group;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, group);) {
    if (controllers.empty()) bytes = LowestLimit("/sys/fs/cgroup", group, "memory.max", bytes);
    if (controllers == "memory") bytes = LowestLimit("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes", bytes);
  }
  return bytes;
}

std::optional<size_t> AddressSpaceLimit() {
  rlim_t lowest = RLIM_INFINITY;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) lowest = std::min(lowest, limit.rlim_cur);
  }
  return lowest == RLIM_INFINITY ? std::nullopt : std::optional<size_t>(lowest);
}

size_t ResidentBytes() {
  size_t mapped_pages = 0;
  size_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * PageBytes();
}

size_t RaiseDescriptorLimit(size_t wanted) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised = {.rlim_cur = std::clamp<rlim_t>(wanted, limit.rlim_cur, limit.rlim_max),
                         .rlim_max = limit.rlim_max};
  return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

}  // namespace hotkv
