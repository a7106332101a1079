#include "daemon/service/machine.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string>

namespace hotkv {
namespace {

size_t PageBytes() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

// Calls `visit` with the folder of each control group of the process that has this controller, and of all above it,
// whose limits bind it too.
void VisitGroups(std::string_view controller, const std::function<void(const std::filesystem::path&)>& visit) {
  std::ifstream groups("/proc/self/cgroup");
  for (std::string id, controllers, name;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, name);) {
    // Version 2 names no controllers.
    if (!controllers.empty() && controllers.substr(0, controllers.find(',')) != controller) continue;
    for (std::filesystem::path group = name;; group = group.parent_path()) {
      visit("/sys/fs/cgroup" / std::filesystem::path(controllers) / group.relative_path());
      if (!group.has_relative_path()) break;
    }
  }
}

}  // namespace

// libuv 1.44 has a call for this, but it knows only version 1 of control groups, and Debian 12 runs version 2.
size_t UsableMemoryBytes() {
  size_t bytes = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * PageBytes();
  VisitGroups("memory", [&bytes](const std::filesystem::path& group) {
    // A limit that is absent, or "max", is none.
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
      if (size_t limit = 0; std::ifstream(group / file) >> limit) bytes = std::min(bytes, limit);
    }
  });
  return bytes;
}

size_t UsableCpus() {
  cpu_set_t allowed;
  int64_t cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  VisitGroups("cpu", [&cpus](const std::filesystem::path& group) {
    int64_t quota = 0;
    int64_t period = 0;
    std::ifstream(group / "cpu.max") >> quota >> period;
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
    if (quota > 0 && period > 0) cpus = std::min(cpus, (quota + period - 1) / period);
  });
  return static_cast<size_t>(cpus);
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
