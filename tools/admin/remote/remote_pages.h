// Reading a live limiter a page at a time, so that neither its daemon nor its servers are kept busy.
#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <string>
#include <vector>

#include "limiter/saving/effect.h"
#include "tools/admin/format/records.h"
#include "tools/admin/remote/server_link.h"

namespace hotkv::admin {

// A limiter that has only the keys of one page, as they were at the operation's time.
struct LoadedPage {
  size_t partition = 0;
  uint64_t copy = 0;
  uint64_t next_cursor = 0;
  // Of the whole limiter.
  ColdCounts cold_counts{};
  MemoryBudget budget{};
  // Null if the partition lacks the limiter.
  std::unique_ptr<Limiter> limiter{};
  ChangeLog unsaved{};
  Operation operation{{}, unsaved};
};

class RemoteLimiter {
 public:
  // NotFound if no partition has it. The link outlives it.
  static absl::StatusOr<RemoteLimiter> Open(ServerLink& link, const std::string& name, IdSeed seed);

  // Its definition and totals in each partition that has it, without the keys.
  const std::vector<std::unique_ptr<LoadedPage>>& parts() const { return parts_; }
  size_t partitions() const { return partitions_; }
  // `done` is the share of that part which came before. It fails if the limiter is replaced or redefined meanwhile, or
  // moves to another server.
  absl::Status ReadPages(const LoadedPage& part, absl::FunctionRef<absl::Status(LoadedPage&, double done)> visit) const;

 private:
  RemoteLimiter(ServerLink& link, std::string name, IdSeed seed) : link_(&link), name_(std::move(name)), seed_(seed) {}

  absl::StatusOr<std::unique_ptr<LoadedPage>> Load(uint64_t cursor) const;

  ServerLink* link_;
  std::string name_;
  IdSeed seed_;
  size_t partitions_ = 0;
  std::vector<std::unique_ptr<LoadedPage>> parts_;
};

// What has left the config stays only in the partitions where it has keys.
void AddWhatIsInUse(const Policy& part, Policy& whole);

struct RemotePage {
  // Of all partitions together.
  const LimiterLine& line;
  size_t partitions;
  bool is_first;
  // From 0 to 1.
  double done;
  // It has only this page's keys, as they were at the operation's time.
  Limiter& limiter;
  const Operation& operation;
};

// The pages of all partitions, as those of one limiter. It also fails if they do not fit together.
absl::Status ReadRemotePages(ServerLink& link, const std::string& name, IdSeed seed,
                             absl::FunctionRef<absl::Status(const RemotePage&)> visit);

}  // namespace hotkv::admin
