#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "daemon/cluster/client/topology.h"
#include "daemon/commands/errors.h"

namespace hotkv::cluster {

// Takes requests to the primaries that have their slots, over two shared connections to each. It follows redirections,
// and waits out a failover for as long as a request has time. Once primaries are known, the requests for one slot and
// connection that get a reply have run in the order given. None is sent after its deadline.
class Client final : private Connection::Owner {
 public:
  // What the requests that are not done may hold together. No slot gets more than it leaves to the others.
  static constexpr size_t kMostQueuedBytes = size_t{64} << 20;

  Client(std::unique_ptr<Transport> transport, Access access);
  Client(Loop& loop, Access access) : Client{MakeTcpTransport(loop, access.tls), std::move(access)} {}
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() = default;

  // Every request is done by its deadline. One that cannot even be queued is done at once.
  void Send(const RequestPtr& request);
  RequestPtr Send(Request request);
  void SendTo(Node& node, const RequestPtr& request);
  // Call before the loop sleeps: it sends what has gathered. Returns the most milliseconds to sleep.
  uint64_t Upkeep();

  uint64_t NowMs() const { return transport_->NowMs(); }
  const Topology& topology() const { return topology_; }
  // The first sign of a wrong setting, as a sentence; empty if there was none.
  const std::string& refusal() const { return refusal_; }
  size_t outstanding() const { return outstanding_; }
  // Requests that have got no reply.
  uint64_t failures() const { return failures_; }

 private:
  // The requests of one slot and one kind of connection. None is dispatched while an earlier one is parked.
  struct Queue {
    // So many are with a connection, and all with that of this node.
    size_t dispatched = 0;
    const Node* node = nullptr;
    // The first that a server has refused. They go one at a time until it is past, so that none can overtake it.
    std::optional<uint64_t> refused;
    // By their numbers.
    std::map<uint64_t, RequestPtr> parked;
    uint64_t resume_ms = 0;
    // Why they are parked, as a sentence.
    std::string cause;
    size_t bytes = 0;
  };

  void OnReply(Node& from, const RequestPtr& request) override;
  void OnLost(const RequestPtr& request, const std::string& cause) override;
  void GiveUp(Request& request, std::string_view cause) override;
  void OnRefused(const std::string& cause) override;

  Queue* Admit(Request& request, uint16_t queue_number);
  bool TryDispatch(Queue& queue, const RequestPtr& request);
  void Dispatch(Queue& queue, Node& node, const RequestPtr& request);
  bool Reroute(Node& from, const RequestPtr& request);
  void FailOvertaken(Queue& queue, const Request& answered);
  void Park(const RequestPtr& request, uint64_t pause_ms);
  void ResumeParked();
  void Expire();
  void Fail(Request& request, std::string_view cause);
  void Finish(Queue& queue, Request& request);

  std::unique_ptr<Transport> transport_;
  Access access_;
  Topology topology_;
  // Two for each slot, and two for those to one server. Outside a cluster all slots count as one.
  std::map<uint16_t, Queue> queues_;
  // Those that have requests parked.
  std::set<uint16_t> stalled_;
  uint64_t next_number_ = 0;
  // No deadline lies before this.
  uint64_t next_expiry_ms_ = UINT64_MAX;
  size_t outstanding_ = 0;
  size_t queued_bytes_ = 0;
  uint64_t failures_ = 0;
  std::string refusal_;
};

}  // namespace hotkv::cluster
