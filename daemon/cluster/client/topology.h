#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "daemon/cluster/client/node.h"
#include "daemon/resp/reply_reader.h"

namespace hotkv::cluster {

// Knows which primary has each slot, and how it is. It keeps asking, so it follows a failover by itself.
class Topology {
 public:
  struct Means {
    const Access& access;
    std::function<std::unique_ptr<Node>(const ServerAddress&, bool is_sentinel)> make_node;
    std::function<void(Node&, ErrandPtr)> send;
    std::function<void(const std::string&)> refuse;
  };

  explicit Topology(Means means);

  // With `may_forget`, no errand that waits has a pointer to a node.
  void Upkeep(uint64_t now_ms, bool may_forget);
  // From a MOVED or an ASK that this node has given.
  Node* FindRedirection(const Node& from, std::string_view error);
  void Move(uint16_t slot, Node& to);

  // Null if no server is known to have it.
  Node* OwnerOf(uint16_t slot) const { return owners_[clustered() ? slot : 0]; }
  bool clustered() const { return owners_.size() > 1; }
  // Empty until the first answer.
  const std::vector<Node*>& primaries() const { return primaries_; }
  const std::map<ServerAddress, std::unique_ptr<Node>>& nodes() const { return nodes_; }
  // The first thing that is wrong, as a sentence; empty if nothing is.
  std::string FindTrouble() const;

 private:
  Node& NodeAt(const ServerAddress& address);
  void Ask(Node& node, std::string request, std::function<void(const ReplyValue&)> take);
  void Look();
  void TakeSlots(Node& guide, const ReplyValue& reply);
  void TakePrimary(const Node& sentinel, const ReplyValue& reply);
  void Probe(Node& node);
  void ListPrimaries();

  Means means_;
  std::map<ServerAddress, std::unique_ptr<Node>> nodes_;
  // By slot, or just one outside a cluster.
  std::vector<Node*> owners_ = {nullptr};
  std::vector<Node*> primaries_;
  // Those who can be asked the way: the seeds, and then the cluster's other nodes.
  std::vector<ServerAddress> guides_;
  size_t guide_ = 0;
  bool looking_ = false;
  // The one server is no part of a cluster, so there is nothing more to learn.
  bool settled_ = false;
  uint64_t looked_ms_ = 0;
  bool look_soon_ = true;
  // Of the last look.
  std::string failure_;
};

}  // namespace hotkv::cluster
