// The limiters that a config is compared with, a piece at a time.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "tools/admin/console.h"
#include "tools/admin/remote/server_link.h"
#include "tools/admin/store/snapshot.h"

namespace hotkv::admin {

class LimiterSource {
 public:
  // It gets a copy, which it may change.
  using Visitor = absl::FunctionRef<void(Limiter&, const Operation&)>;

  LimiterSource(ServerLink& link, Progress& progress) : link_(&link), progress_(progress) {}
  LimiterSource(Snapshot& snapshot, size_t memory_bytes, Progress& progress)
      : snapshot_(&snapshot), memory_bytes_(memory_bytes), progress_(progress) {}

  // Each limiter once for each partition, without keys, but with the counts of its cold ones.
  absl::Status VisitDefinitions(Visitor visit);
  // Pieces of these limiters, which together have each of their keys once.
  absl::Status VisitKeys(const std::set<std::string>& names, Visitor visit);

 private:
  absl::Status VisitStore(const std::set<std::string>* names, Visitor visit);
  absl::Status VisitLive(const std::set<std::string>& names, bool with_keys, Visitor visit);

  // One of the two is null.
  ServerLink* link_ = nullptr;
  Snapshot* snapshot_ = nullptr;
  size_t memory_bytes_ = 0;
  Progress& progress_;
};

}  // namespace hotkv::admin
