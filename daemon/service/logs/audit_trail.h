// Who changed what. It is written whatever the log level.
#pragma once

#include <string>
#include <string_view>

#include "daemon/commands/audit.h"
#include "daemon/config/config.h"
#include "daemon/service/access/users.h"

namespace hotkv {

struct Actor {
  // Empty while there are no users.
  std::string_view user;
  std::string_view address;
};

// For the changes that a config file makes.
Actor ActorOf(const Config& config);

// The key, unless it looks like a secret that should have been hashed for one of the limiters among the words.
std::string KeyForAudit(const Config& config, Arguments words, std::string_view key);
void WriteToAuditTrail(const Actor& actor, const AuditEntry& entry);

// The settings, users and gates that a reload changes. `users` are those of the running config.
void AuditReload(const Config& running, const Users& users, const Config& next);

}  // namespace hotkv
