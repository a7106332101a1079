#pragma once

#include <string>

#include "daemon/commands/audit.h"
#include "daemon/service/service.h"

namespace hotkv {

// Who has sent a command.
struct Caller {
  std::string user{};
  // Empty for the daemon itself, whose commands are not audited.
  std::string address{};
  Role role = Role::kAdmin;
  Scope scope{};
};

// For a handler that runs in this daemon.
class CallerAuditor final : public Auditor {
 public:
  CallerAuditor(Service& service, const Caller& caller) : service_(service), caller_(caller) {}

  void Audit(const AuditEntry& entry) override { service_.Audit({caller_.user, caller_.address}, entry); }
  Role role() const override { return caller_.role; }
  const Scope& scope() const override { return caller_.scope; }

 private:
  Service& service_;
  const Caller& caller_;
};

}  // namespace hotkv
