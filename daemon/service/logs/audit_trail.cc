#include "daemon/service/logs/audit_trail.h"

#include <fmt/format.h>

#include "daemon/service/declared/config_changes.h"
#include "daemon/service/logs/log.h"
#include "limiter/base/text.h"

namespace hotkv {

Actor ActorOf(const Config& config) { return {.user = "(config)", .address = config.file}; }

void WriteToAuditTrail(const Actor& actor, const AuditEntry& entry) {
  LogForAudit(fmt::format("audit: user={} address={} action={} {}={}{} old={} new={}",
                          CommandWord(actor.user.empty() ? kDefaultUser : actor.user), CommandWord(actor.address),
                          entry.action, entry.kind, CommandWord(entry.name),
                          entry.key ? " key=" + CommandWord(*entry.key) : "", CommandWord(entry.before),
                          CommandWord(entry.after)));
}

void AuditReload(const Config& running, const Users& users, const Config& next) {
  ConfigTexts before = DescribeConfig(running);
  ConfigTexts after = DescribeConfig(next);
  for (const DeclaredUser& user : next.users) {
    if (users.Find(user.name) != nullptr && !users.Authenticate(user.name, user.password))
      after[kAccountKind][user.name] += kNewPassword;
  }
  for (const char* kind : {kSettingKind, kAccountKind, kGateKind, kDescriptorKind}) {
    VisitChanges(before[kind], after[kind], [&](const std::string& name, std::string old_text, std::string new_text) {
      WriteToAuditTrail(ActorOf(next), {.action = "CONFIG",
                                        .kind = kind,
                                        .name = name,
                                        .before = std::move(old_text),
                                        .after = std::move(new_text)});
    });
  }
}

}  // namespace hotkv
