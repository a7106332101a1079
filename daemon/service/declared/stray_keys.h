// Overrides and assignments that do nothing in a gate, because the gate writes their key in another way.
#pragma once

#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "daemon/commands/audit.h"
#include "daemon/config/config.h"
#include "daemon/rules/meant_key.h"
#include "limiter/registry.h"

namespace hotkv {

class StrayKeys {
 public:
  struct Stray {
    std::string limiter;
    std::string key;
    rules::MeantKey meant;
  };

  // Logs a warning if the change gives such a key a limit of its own.
  void Notice(const Config& config, const AuditEntry& change);

  // Up to 20 that have an idle limit. Its work is bounded, so it looks only at the latest that it has
  // noticed, and at the first overrides of each limiter that a gate uses.
  std::vector<Stray> List(const Config& config, const Scope& scope, Registry& registry,
                          const Operation& operation) const;

 private:
  // Limiter and key, the latest first.
  std::deque<std::pair<std::string, std::string>> noticed_;
};

}  // namespace hotkv
