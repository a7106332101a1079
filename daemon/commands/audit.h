// What the audit trail is told about a change.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "daemon/commands/command_info.h"
#include "limiter/policy/policy.h"
#include "limiter/scope.h"

namespace hotkv {

inline constexpr std::string_view kNothingToAudit = "none";

struct AuditEntry {
  // Such as DEFINE.
  std::string_view action;
  // Such as "limiter", and its name.
  std::string_view kind = "limiter";
  std::string_view name;
  std::optional<std::string_view> key{};
  std::string before = std::string(kNothingToAudit);
  std::string after = std::string(kNothingToAudit);
  // The reply waits until the change is on the disk, although its command's replies do not always.
  bool synced = false;
  // Of the command, which may give the same key to other limiters.
  Arguments words{};
};

// An application resets keys all day. But where periods are kept, the usage that it erases may be billed.
inline bool IsResetAudited(Role role, const Policy& policy) {
  return role >= Role::kSupport || policy.keep.value_or(0) > 0;
}

// Takes the entries of one client, and knows who that is.
class Auditor {
 public:
  Auditor() = default;
  Auditor(const Auditor&) = delete;
  Auditor& operator=(const Auditor&) = delete;
  virtual ~Auditor() = default;

  virtual void Audit(const AuditEntry& entry) = 0;
  virtual Role role() const = 0;
  // The host has refused a command that names any other limiter.
  virtual const Scope& scope() const { return kWholeScope; }
};

}  // namespace hotkv
