#include "daemon/service/logs/audit_trail.h"

#include <fmt/format.h>

#include <array>
#include <map>

#include "daemon/config/settings.h"
#include "daemon/service/logs/log.h"
#include "limiter/base/text.h"

namespace hotkv {
namespace {

using TextByName = std::map<std::string, std::string>;

void AuditDifferences(const Actor& actor, std::string_view kind, const TextByName& before, const TextByName& after) {
  const auto text_in = [](const TextByName& texts, const std::string& name) {
    return texts.contains(name) ? texts.at(name) : std::string(kNothingToAudit);
  };
  TextByName all = before;
  all.insert(after.begin(), after.end());
  for (const auto& [name, unused] : all) {
    const AuditEntry entry = {
        .action = "CONFIG", .kind = kind, .name = name, .before = text_in(before, name), .after = text_in(after, name)};
    if (entry.before != entry.after) WriteToAuditTrail(actor, entry);
  }
}

TextByName DescribeSettings(const Config& config) {
  TextByName texts;
  for (const Setting& setting : AllSettings()) texts[setting.FullName()] = setting.Show(config.settings);
  return texts;
}

TextByName DescribeUsers(const Config& config) {
  constexpr std::array kRoleNames = {"read", "app", "support", "admin"};
  TextByName texts;
  for (const DeclaredUser& user : config.users) {
    std::string& text = texts[user.name] = fmt::format("role {}", kRoleNames.at(static_cast<size_t>(user.role)));
    if (!user.scope.is_whole()) text += ", limiters";
    for (const Pattern& pattern : user.scope.limiters) text += " " + CommandWord(pattern.Text());
  }
  return texts;
}

}  // namespace

Actor ActorOf(const Config& config) { return {.user = "(config)", .address = config.file}; }

void WriteToAuditTrail(const Actor& actor, const AuditEntry& entry) {
  LogForAudit(fmt::format("audit: user={} address={} action={} {}={}{} old={} new={}",
                          CommandWord(actor.user.empty() ? kDefaultUser : actor.user), CommandWord(actor.address),
                          entry.action, entry.kind, CommandWord(entry.name),
                          entry.key ? " key=" + CommandWord(*entry.key) : "", CommandWord(entry.before),
                          CommandWord(entry.after)));
}

void AuditReload(const Config& running, const Users& users, const Config& next) {
  TextByName next_users = DescribeUsers(next);
  for (const DeclaredUser& user : next.users) {
    if (users.Find(user.name) != nullptr && !users.Authenticate(user.name, user.password))
      next_users[user.name] += ", new password";
  }
  AuditDifferences(ActorOf(next), "setting", DescribeSettings(running), DescribeSettings(next));
  AuditDifferences(ActorOf(next), "account", DescribeUsers(running), next_users);
  AuditDifferences(ActorOf(next), "gate", running.gate_texts, next.gate_texts);
  AuditDifferences(ActorOf(next), "descriptor", running.envoy.limit_texts, next.envoy.limit_texts);
}

}  // namespace hotkv
