// What the audit trail is told about a change.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "daemon/commands/command_info.h"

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
};

// Takes the entries of one client, and knows who that is.
class Auditor {
 public:
  Auditor() = default;
  Auditor(const Auditor&) = delete;
  Auditor& operator=(const Auditor&) = delete;
  virtual ~Auditor() = default;

  virtual void Audit(const AuditEntry& entry) = 0;
  virtual Role role() const = 0;
};

}  // namespace hotkv
