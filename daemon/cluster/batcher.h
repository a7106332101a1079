#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/cluster/client/client.h"
#include "daemon/commands/limiter_commands.h"
#include "daemon/service/service.h"
#include "limiter/partition.h"

namespace hotkv::cluster {

// Sends the charges that all clients ask of one limiter, in one round of the loop, as one command. A batch never has a
// second limiter, so whatever a server says of the whole, such as where its key has moved, is true of each part.
// The commands on a limiter run in the order given.
class Batcher {
 public:
  using SharedWaker = std::shared_ptr<const std::function<void()>>;

  struct Batch {
    size_t partition = 0;
    // Of all its commands or none, so that a command is sent again exactly if it would be alone.
    bool repeatable = false;
    size_t count = 0;
    // In RESP: its commands until it is sent, and later their replies.
    std::string bytes{};
    // Empty until it is done.
    std::vector<std::string_view> replies{};
    std::vector<SharedWaker::weak_type> wakers{};
  };

  // One command's place in its batch.
  struct Ticket {
    // In RESP2. Empty until it has come.
    std::string_view reply() const { return batch->replies.empty() ? "" : batch->replies[index]; }

    std::shared_ptr<const Batch> batch;
    size_t index = 0;
    size_t request_bytes = 0;
  };

  Batcher(Service& service, Client& client, const Partitions& partitions)
      : service_(service), client_(client), partitions_(partitions) {}

  // The command passes IsPassedThrough. The waker is called when its reply has come, if it still exists.
  Ticket Add(const LimiterCommand& command, Arguments arguments, const SharedWaker& waker);
  // Call before the client's upkeep.
  void Flush();
  // Commands that have no reply yet.
  size_t outstanding() const { return outstanding_; }
  // Commands that have got no reply, beyond the one that the client counts for each batch.
  uint64_t more_failures() const { return more_failures_; }

 private:
  using BatchPtr = std::shared_ptr<Batch>;

  const std::string& FullName(size_t partition, std::string_view name);
  Ticket Append(const BatchPtr& batch, const LimiterCommand& command, Arguments arguments, const SharedWaker& waker);
  // Sends the limiter's batch, if it has one.
  void Close(const std::string& full_name);
  void Send(const BatchPtr& batch, const std::string& full_name, bool alone);
  // The request is read back, so that a check that succeeds need not keep its words.
  void RecordFailures(const Batch& batch, std::string_view request, bool alone);

  Service& service_;
  Client& client_;
  const Partitions& partitions_;
  // By their limiters' names on the servers.
  std::map<std::string, BatchPtr> open_;
  std::string full_name_;
  size_t outstanding_ = 0;
  uint64_t more_failures_ = 0;
};

}  // namespace hotkv::cluster
