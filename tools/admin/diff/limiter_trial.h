#pragma once

#include <absl/status/status.h>

#include <map>
#include <string>

#include "daemon/config/config.h"
#include "daemon/service/declared/old_keys.h"
#include "limiter/registry.h"
#include "tools/admin/diff/findings.h"
#include "tools/admin/diff/limiter_source.h"

namespace hotkv::admin {

// Tries a config on a registry of its own, with the code that the daemon runs. The limiters in it have no keys, but the
// counts of them, just as a daemon's limiter has whose keys are all cold.
class LimiterTrial {
 public:
  explicit LimiterTrial(LimiterSource& source) : source_(source) {}

  // These three come in this order. After the first, the registry is like that of a daemon in front of a cluster.
  absl::Status ReadDefinitions(const Config& config);
  absl::Status CountKeys(const Config& config);
  // `strays` are limiters that the config leaves behind although it may declare them, each with the reason.
  absl::Status Apply(const Config& config, std::map<std::string, std::string> strays, Findings& findings);

  // After CountKeys.
  absl::Status CheckOldKeys(const Config& config) const { return CheckOldLimiters(config, old_limiters_); }
  Registry& registry() { return registry_; }
  const Operation& operation() const { return operation_; }

 private:
  // What has left the config stays in a limiter whose closed periods have keys.
  void NoteClosedUsage(Limiter& piece, const Operation& operation);

  LimiterSource& source_;
  Registry registry_{/*seed=*/0};
  ChangeLog unsaved_;
  Operation operation_{{}, unsaved_};
  // By name.
  std::map<std::string, ColdCounts> counts_;
  OldLimiters old_limiters_;
};

}  // namespace hotkv::admin
