#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "daemon/cluster/mirror.h"
#include "daemon/service/log.h"

namespace hotkv::cluster {

// Sees to it that every partition has the limiters of the config file.
class Declarer {
 public:
  Declarer(Service& service, Client& client, const Partitions& partitions, Mirror& mirror)
      : service_(service), client_(client), partitions_(partitions), mirror_(mirror) {}

  // At a start or a reload.
  void DeclareAll();
  // Sends what a shard has missed while it was away, and makes again what the cluster has lost.
  void Review();

  bool busy() const { return under_way_ > 0; }
  // The first thing that a server has refused since DeclareAll, with its place in the file; empty if nothing.
  const std::string& refusal() const { return refusal_; }

 private:
  // One limiter's declaration, for all the partitions that need it.
  struct Order {
    std::string name;
    std::string place;
    Declaration declaration;
    // The file has been applied already.
    bool is_repair = false;
    bool reported = false;
  };
  using OrderPtr = std::shared_ptr<Order>;

  OrderPtr OrderOf(const DeclaredLimiter& limiter, bool is_repair) const;
  bool CanReach(const std::string& name, size_t partition) const;
  void Send(const OrderPtr& order, size_t partition);
  void TakeAnswer(const OrderPtr& order, size_t partition, const Errand& errand);

  Service& service_;
  Client& client_;
  const Partitions& partitions_;
  Mirror& mirror_;
  // By name and partition.
  std::map<std::pair<std::string, size_t>, OrderPtr> owed_;
  size_t under_way_ = 0;
  // Counts the files, so that an order of an earlier one is not sent again.
  size_t generation_ = 0;
  std::string refusal_;
  ThrottledLog refusal_log_;
};

}  // namespace hotkv::cluster
