#include "daemon/service/logs/audit_trail.h"

#include <fmt/format.h>

#include "daemon/rules/keys.h"
#include "daemon/rules/meant_key.h"
#include "daemon/service/declared/config_changes.h"
#include "daemon/service/logs/log.h"
#include "limiter/base/text.h"

namespace hotkv {

Actor ActorOf(const Config& config) { return {.user = "(config)", .address = config.file}; }

std::string KeyForAudit(const Config& config, Arguments words, std::string_view key) {
  // A request that lacks its secret is counted by its address.
  if (key.starts_with(rules::kDigestMark) || IpNetwork::Parse(key)) return std::string(key);
  const std::string hidden = "(hidden) the text of ";
  for (const std::string_view limiter : words) {
    for (const std::string& meant : rules::FindHashedKeys(config.gates, limiter, key)) {
      if (meant.starts_with(rules::kDigestMark)) return hidden + meant;
    }
    if (rules::KeyRoom room; config.envoy.hashed_limiters.contains(std::string(limiter)))
      return hidden + std::string(rules::DigestKey(key, room));
  }
  return std::string(key);
}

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
