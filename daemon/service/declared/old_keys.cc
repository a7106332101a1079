#include "daemon/service/declared/old_keys.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "daemon/rules/rule_warnings.h"
#include "limiter/base/text.h"

namespace hotkv {
namespace {

template <typename Test>
bool HasRule(const Config& config, Test test) {
  return std::ranges::any_of(config.gates,
                             [&](const DeclaredGate& gate) { return std::ranges::any_of(gate.rules, test); });
}

bool Charges(const DeclaredRule& rule, std::string_view limiter) {
  return std::ranges::count(rule.limiters, limiter) > 0;
}

bool MayHaveLongKeys(const DeclaredRule& rule) { return !rule.key.hashed && rule.key.parts != KeyRecipe().parts; }

bool HashesLongKeysIn(const Config& config, std::string_view limiter) {
  if (config.gives_hash_keys_over) return false;
  const DeclaredEnvoy& envoy = config.envoy;
  return (envoy.domains != nullptr && limiter.starts_with(kEnvoyLimiterMark)) ||
         envoy.named_limiters.contains(limiter) ||
         HasRule(config, [&](const DeclaredRule& rule) { return MayHaveLongKeys(rule) && Charges(rule, limiter); });
}

bool HashesEnvoySecretsIn(const Config& config, std::string_view limiter) {
  return !config.gives_hash_secrets && config.envoy.hashed_limiters.contains(limiter);
}

void AskAboutSecrets(const DeclaredGate& gate, const OldLimiters& limiters, std::vector<std::string>& questions) {
  for (const DeclaredRule& rule : gate.rules) {
    const auto old = std::ranges::find_if(rule.limiters, [&](const auto& name) { return limiters.contains(name); });
    if (!rule.hashed_by_default || old == rule.limiters.end()) continue;
    questions.push_back(fmt::format(
        "{}: {} now hashes its keys by default, but limiter {} is from a version that did not, so its keys would lose "
        "their plans, overrides and usage. Give it the line `hash_key = false` to go on as before, or "
        "`hash_key = true` to start anew with hashed keys",
        rule.place, rules::NameOfRule(gate, rule), Quoted(*old)));
  }
}

}  // namespace

bool HashesMore(const Config& config) {
  return HasRule(config, [](const DeclaredRule& rule) { return rule.hashed_by_default; }) ||
         (!config.gives_hash_secrets && config.envoy.domains != nullptr) ||
         (!config.gives_hash_keys_over && (config.envoy.domains != nullptr || HasRule(config, MayHaveLongKeys)));
}

bool HashesMoreIn(const Config& config, std::string_view limiter) {
  return HashesLongKeysIn(config, limiter) || HashesEnvoySecretsIn(config, limiter) ||
         HasRule(config, [&](const DeclaredRule& rule) { return rule.hashed_by_default && Charges(rule, limiter); });
}

absl::Status CheckOldLimiters(const Config& config, const OldLimiters& limiters) {
  std::vector<std::string> questions;
  for (const DeclaredGate& gate : config.gates) AskAboutSecrets(gate, limiters, questions);
  for (const auto& [name, longest] : limiters) {
    if (!HashesEnvoySecretsIn(config, name)) continue;
    questions.push_back(fmt::format(
        "{}: Envoy's port now hashes secrets by default, but limiter {} is from a version that did not, so such keys "
        "would lose their plans, overrides and usage. Under [envoy], add the line `hash_secrets = false` to go on as "
        "before, or `hash_secrets = true` to start anew with hashed keys",
        config.file, Quoted(name)));
    break;
  }
  for (const auto& [name, longest] : limiters) {
    if (longest <= kPlainKeyBytes || config.gives_hash_keys_over || !HashesMoreIn(config, name)) continue;
    questions.push_back(fmt::format(
        "{0}: keys of over {1} bytes are now hashed, but limiter {2} is from a version that did not, and has one of "
        "{3}, which would lose its plan, override and usage. Under [ratelimit], add the line `hash_keys_over = {4}` "
        "to go on as before, or `hash_keys_over = {1}` to let such keys start anew",
        config.file, kPlainKeyBytes, Quoted(name), longest, kMaxKeyBytes));
    break;
  }
  return questions.empty() ? absl::OkStatus() : absl::InvalidArgumentError(fmt::to_string(fmt::join(questions, ". ")));
}

}  // namespace hotkv
