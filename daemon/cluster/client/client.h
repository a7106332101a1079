#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/cluster/client/topology.h"

namespace hotkv::cluster {

// The kind of every error that the client gives in place of a reply.
inline constexpr std::string_view kNoAnswer = "CLUSTERDOWN";
// Each starts with one of these, and goes on with the cause.
inline constexpr std::string_view kNotApplied = "CLUSTERDOWN nothing was applied: ";
inline constexpr std::string_view kMaybeApplied = "CLUSTERDOWN the command may have been applied: ";

// Takes errands to the primaries that have their slots, over two shared connections to each. It follows redirections,
// and waits out a failover for as long as an errand has time. Those for one slot and connection run in the order given.
class Client final : private Wire::Owner {
 public:
  Client(Loop& loop, Access access);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() = default;

  // Every errand is done by its deadline. One that cannot even be queued is done at once.
  void Send(const ErrandPtr& errand);
  void SendTo(Node& node, const ErrandPtr& errand);
  // Call before the loop sleeps: it sends what has gathered. Returns the most milliseconds to sleep.
  uint64_t Upkeep();

  const Topology& topology() const { return topology_; }
  // The first sign of a wrong setting, as a sentence; empty if there was none.
  const std::string& refusal() const { return refusal_; }
  size_t outstanding() const { return outstanding_; }
  // Errands that have got no reply.
  uint64_t failures() const { return failures_; }

 private:
  // The errands of one slot. None is sent while an earlier one may yet come back to be sent elsewhere.
  struct Lane {
    // Where those on a wire have gone, if all to the slot's owner.
    const Node* node = nullptr;
    size_t on_wire = 0;
    // By their numbers.
    std::map<uint64_t, ErrandPtr> parked;
    uint64_t resume_ms = 0;
    // Why they are parked, as a sentence.
    std::string cause;
  };

  void OnReply(Node& from, const ErrandPtr& errand) override;
  void OnLost(Node& from, const ErrandPtr& errand, const std::string& cause) override;
  void OnRefused(const std::string& cause) override;

  void Admit(Errand& errand);
  void PutOnWire(Node& node, const ErrandPtr& errand);
  void TakeOffWire(Errand& errand);
  bool Reroute(Node& from, const ErrandPtr& errand);
  void Park(const ErrandPtr& errand, uint64_t pause_ms);
  void ResumeLanes();
  void Expire();
  void GiveUp(Errand& errand, std::string_view cause);
  void Fail(Errand& errand, std::string_view cause);
  void Finish(Errand& errand);

  Loop& loop_;
  Access access_;
  uint64_t slow_patience_ms_;
  Greeting server_greeting_{access_, /*to_sentinel=*/false};
  Greeting sentinel_greeting_{access_, /*to_sentinel=*/true};
  Hub hub_;
  Topology topology_;
  // By slot. Outside a cluster there is only one.
  std::map<uint16_t, Lane> lanes_;
  // Those that have errands parked.
  std::set<uint16_t> stalled_;
  uint64_t next_number_ = 0;
  // No deadline lies before this.
  uint64_t next_expiry_ms_ = UINT64_MAX;
  size_t outstanding_ = 0;
  uint64_t failures_ = 0;
  std::string refusal_;
};

}  // namespace hotkv::cluster
