#include "daemon/service/declared/config_changes.h"

#include <fmt/format.h>

#include <array>

#include "daemon/config/settings.h"
#include "daemon/service/declared/declared_limiters.h"
#include "limiter/base/text.h"
#include "limiter/policy/policy_fields.h"

namespace hotkv {
namespace {

// What was fitted to the machine is told as it was asked for.
TextByName DescribeSettings(const Config& config) {
  TextByName texts;
  for (const Setting& setting : AllSettings()) {
    texts[setting.FullName()] = setting.Show(setting.takes == Setting::Takes::kReload ? config.asked : config.settings);
  }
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

std::string DescribeKeys(const DeclaredGate& gate, const KeyRecipe& key) {
  std::string text = fmt::format("{} {}", key.hashed, key.folded);
  for (const auto& [source, name] : key.parts) {
    text += fmt::format(" {}:{}", static_cast<int>(source),
                        CommandWord(source == KeyPart::Source::kHeader ? InLowerCase(name) : name));
    if (source == KeyPart::Source::kAddress)
      text += fmt::format("/{}/{}", gate.grouping.ipv4_bits, gate.grouping.ipv6_bits);
  }
  return text;
}

TextByName DescribeCharges(const Config& config) {
  TextByName texts;
  for (const DeclaredGate& gate : config.gates) {
    for (const DeclaredRule& rule : gate.rules) {
      for (const std::string& name : rule.limiters) texts[DescribeKeys(gate, rule.key) + "\n" + name];
    }
  }
  for (const auto& [name, place] : config.envoy.named_limiters) texts["envoy\n" + name];
  return texts;
}

}  // namespace

ReloadPlan PlanReload(const Settings& running, bool has_users, Config& next, Registry& registry,
                      const Operation& operation) {
  const bool moves = next.settings.has_cluster() != running.has_cluster();
  ReloadPlan plan = {.awaiting_restart = KeepUntilRestart(running, next.settings)};
  // A file that is empty or half written must not open the door.
  if (next.users.empty() && has_users) {
    plan.refusal =
        absl::FailedPreconditionError(next.file + " has no [[user]] left: only a restart turns passwords off");
  } else if (moves) {
    plan.refusal = absl::FailedPreconditionError("only a restart moves the daemon to a cluster, or away from one");
  } else {
    plan.refusal = CheckDeclaredLimiters(next, registry, operation);
  }
  return plan;
}

ConfigTexts DescribeConfig(const Config& config) {
  return {{kSettingKind, DescribeSettings(config)}, {kAccountKind, DescribeUsers(config)},
          {kGateKind, config.gate_texts},           {kDescriptorKind, config.envoy.limit_texts},
          {kFileKind, config.file_texts},           {kFlagKind, config.flagged},
          {kChargeKind, DescribeCharges(config)},   {kSourceKind, {{config.file, ""}}}};
}

void VisitChanges(const TextByName& before, const TextByName& after,
                  const std::function<void(const std::string& name, std::string before, std::string after)>& visit) {
  const auto text_in = [](const TextByName& texts, const std::string& name) {
    return texts.contains(name) ? texts.at(name) : std::string(kNothingToAudit);
  };
  TextByName all = before;
  all.insert(after.begin(), after.end());
  for (const auto& [name, unused] : all) {
    if (text_in(before, name) != text_in(after, name)) visit(name, text_in(before, name), text_in(after, name));
  }
}

}  // namespace hotkv
