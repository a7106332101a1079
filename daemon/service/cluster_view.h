#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

#include "limiter/registry.h"
#include "limiter/reports/figures.h"

namespace hotkv {

// What a daemon in front of a cluster has last heard of it.
struct ClusterView {
  // Each of the cluster's limiters with its policy, and no keys. Nothing is ever charged here.
  Registry registry{/*seed=*/0};
  // Of all partitions together.
  std::map<LimiterId, Figures> figures;

  // The daemon has found the cluster, and applied its file.
  bool ready = false;
  // As a sentence; empty while all is well.
  std::string trouble;
  // Empty unless a server may evict limiters.
  std::string eviction_warning;
  size_t shards = 0;
  size_t shards_away = 0;
  // Of the primary that is nearest to its maxmemory, which is 0 if it has none.
  int64_t memory_bytes = 0;
  int64_t max_memory_bytes = 0;
  uint64_t failed_commands = 0;
  uint64_t lost_limiters = 0;
};

}  // namespace hotkv
