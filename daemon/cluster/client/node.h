#pragma once

#include <cstdint>
#include <string>

#include "daemon/cluster/client/wire.h"

namespace hotkv::cluster {

// What a server has said of itself in INFO.
struct Vitals {
  static Vitals Of(std::string_view info);

  bool is_replica = false;
  bool is_loading = false;
  bool has_replica = false;
  int64_t memory_bytes = 0;
  // 0 if it has no cap.
  int64_t max_memory_bytes = 0;
};

// One server, or one Sentinel.
struct Node {
  Node(const ServerAddress& at, Wire::Owner& owner, Loop& loop, Hub& hub, const Access& access,
       const Greeting& greeting, uint64_t slow_patience_ms)
      : address(at),
        quick({owner, loop, hub, access, greeting, *this, at, access.timeout_ms}),
        slow({owner, loop, hub, access, greeting, *this, at, slow_patience_ms}) {}

  // Why it cannot serve as a primary, as a sentence; empty if it can.
  std::string FindTrouble() const;

  ServerAddress address;
  Wire quick;
  Wire slow;
  Vitals vitals;
  bool probing = false;
};

}  // namespace hotkv::cluster
