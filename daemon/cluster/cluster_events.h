// A cluster's events are on its servers. Each primary has those of its own limiters.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "daemon/cluster/client/client.h"
#include "daemon/commands/fetched.h"
#include "limiter/events/refusal_sums.h"
#include "limiter/partition.h"

namespace hotkv::cluster {

// Asks every primary.
class ClusterEventSearch final : public Fetched {
 public:
  ClusterEventSearch(Client& client, EventQuery query, std::string prefix, const Waker& waker);

  bool done() const;
  FoundEvents EventsFor(const EventQuery& query) const override;

 private:
  std::vector<Awaited> requests_;
};

// Sends the refusals that only this daemon knows of to a server, which sums them with those of the other daemons.
class RefusalReporter {
 public:
  // All three outlive it.
  RefusalReporter(RefusalSums& sums, Client& client, const Partitions& partitions)
      : sums_(sums), client_(client), partitions_(partitions) {}

  // Call it often. While no server takes them, the sums go on growing, within their bounds.
  void Step(bool hurry);
  bool busy() const { return !sums_.empty() || request_; }

 private:
  RefusalSums& sums_;
  Client& client_;
  const Partitions& partitions_;
  uint64_t sent_ms_ = 0;
  RequestPtr request_;
  // What the request holds, without prefixes.
  ByteBuffer sent_;
};

}  // namespace hotkv::cluster
