#pragma once

#include <string_view>

#include "daemon/commands/audit.h"
#include "daemon/commands/command_info.h"
#include "daemon/commands/fetched.h"
#include "daemon/commands/reply.h"
#include "limiter/catalog.h"

namespace hotkv {

// All that a RATELIMIT.* handler sees. The number of arguments fits the command's arity.
struct Call {
  Arguments arguments;
  Catalog& catalog;
  const Operation& operation;
  Reply& reply;
  // Named when a declared limiter refuses a change.
  std::string_view config_file{};
  // Null where there is no audit trail.
  Auditor* auditor = nullptr;
  // It may be null for a command that is neither KEYS nor EVENTS.
  const Fetched* fetched = nullptr;

  const Operation& OperationOf(const Limiter& limiter) const {
    const Operation* own = catalog.OwnOperation(limiter);
    return own != nullptr ? *own : operation;
  }
  const Scope& scope() const { return auditor != nullptr ? auditor->scope() : kWholeScope; }
  void Audit(AuditEntry entry) const {
    entry.words = arguments;
    if (auditor != nullptr) auditor->Audit(entry);
  }
};

}  // namespace hotkv
