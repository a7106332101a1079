#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "daemon/cluster/mirror.h"
#include "daemon/service/declared/old_keys.h"

namespace hotkv::cluster {

// Applies CheckOldLimiters to the cluster's limiters.
class OldKeyCheck {
 public:
  OldKeyCheck(Service& service, Client& client, const Partitions& partitions, const Mirror& mirror)
      : service_(service), client_(client), partitions_(partitions), mirror_(mirror) {}

  // Does nothing while it is busy. It passes over the shards that are away.
  void Begin();
  // It is not busy. If the last check has passed, its limiters count as old no longer.
  void Accept();

  bool busy() const { return under_way_ > 0; }
  // Of the last check that has ended.
  const absl::Status& outcome() const { return outcome_; }

 private:
  void TakeAnswer(const std::string& name, size_t partition, const Request& request);
  void End();

  Service& service_;
  Client& client_;
  const Partitions& partitions_;
  const Mirror& mirror_;
  size_t under_way_ = 0;
  // What the answers have told so far.
  OldLimiters limiters_;
  std::vector<std::pair<std::string, size_t>> old_parts_;
  absl::Status refusal_;
  absl::Status outcome_;
};

}  // namespace hotkv::cluster
