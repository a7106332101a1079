#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "daemon/cluster/mirror.h"

namespace hotkv::cluster {

// Sees to it that every partition has the limiters of the config file.
class Declarer {
 public:
  Declarer(Service& service, Client& client, const Partitions& partitions, Mirror& mirror)
      : service_(service), client_(client), partitions_(partitions), mirror_(mirror) {}

  // At a start or a reload.
  void DeclareAll();
  // Sends what a shard has missed while it was away or has refused, and makes again what the cluster has lost.
  void Review();

  bool busy() const { return under_way_ > 0; }
  // One for each limiter that is not as the file says, with its place there and the cause.
  std::set<std::string> ListUnapplied() const;
  // The error of a server that takes no writes at all; empty if none has given one.
  std::string FindWriteRefusal() const;

 private:
  // One limiter's declaration, for all the partitions that need it.
  struct Order {
    std::string name;
    std::string place;
    Declaration declaration;
    // The file has been applied already.
    bool is_repair = false;
    bool reported = false;
    // The partitions that wait for its trial.
    std::vector<size_t> on_trial{};
  };
  using OrderPtr = std::shared_ptr<Order>;
  struct Refusal {
    OrderPtr order;
    // Its kind, then the cause.
    std::string error;
    // In Clock::BootTimeUs.
    int64_t retry_us = 0;
  };

  OrderPtr OrderOf(const DeclaredLimiter& limiter, bool is_repair) const;
  void Send(const OrderPtr& order, size_t partition);
  void SendAfterTrial(const OrderPtr& order, size_t partition);
  void SendNow(const OrderPtr& order, size_t partition);
  void TakeAnswer(Order& order, size_t partition, DeclareAnswer answer);
  bool IsInForce(const Order& order, size_t partition) const;
  void TakeRefusal(const OrderPtr& order, size_t partition, std::string_view error);

  Service& service_;
  Client& client_;
  const Partitions& partitions_;
  Mirror& mirror_;
  // By name and partition.
  std::map<std::pair<std::string, size_t>, OrderPtr> owed_;
  std::map<std::pair<std::string, size_t>, Refusal> refused_;
  size_t under_way_ = 0;
  // Counts the files, so that an order of an earlier one is not sent again.
  size_t generation_ = 0;
};

}  // namespace hotkv::cluster
