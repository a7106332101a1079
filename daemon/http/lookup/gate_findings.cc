#include "daemon/http/lookup/gate_findings.h"

#include <algorithm>

#include "daemon/http/request.h"
#include "daemon/http/status_json.h"
#include "daemon/rules/keys.h"
#include "limiter/base/text.h"

namespace hotkv::http {
namespace {

// What was typed may also be the gate's key for an address, which is a network.
std::optional<IpAddress> AddressFor(const DeclaredGate& gate, std::string_view typed) {
  typed = Trimmed(typed);
  if (typed.starts_with('[') && typed.ends_with(']')) typed = typed.substr(1, typed.size() - 2);
  const std::optional<IpNetwork> network = IpNetwork::Parse(typed);
  rules::KeyRoom room;
  if (!network || (network->prefix_bits < 128 && rules::AddressKey(network->base, gate.grouping, room) != typed)) {
    return std::nullopt;
  }
  return network->base;
}

Json RuleJson(const DeclaredGate& gate, const DeclaredRule& rule) {
  return {{"gate", gate.name}, {"rule", JsonIf(!rule.name.empty(), rule.name)}};
}

// The check has matched a request that has nothing but an address, and another request might fare better.
bool MayExempt(const rules::GateCheck& check) {
  const std::vector<DeclaredRule>& all = check.gate().rules;
  for (size_t place = 0; &all[place] != check.deciding_rule(); ++place) {
    if (all[place].action != RuleAction::kAllow) continue;
    const Conditions& conditions = all[place].conditions;
    if (conditions.networks.empty() || !conditions.headers.empty() || !conditions.claims.empty() ||
        std::ranges::count(check.claims(), place, &rules::GateCheck::Claim::rule) > 0)
      return true;
  }
  return false;
}

}  // namespace

std::set<std::string> FindAddressKeys(const Site::Gates& gates, std::string_view typed,
                                      std::optional<std::string_view> limiter) {
  std::set<std::string> keys;
  for (const auto& [name, gate] : gates) {
    // Whatever its key, a rule charges the address of a request that lacks a part of it.
    if (limiter && std::ranges::count(gate.check.limiter_names(), *limiter) == 0) continue;
    const std::optional<IpAddress> address = AddressFor(gate.declared(), typed);
    if (rules::KeyRoom room; address) keys.emplace(rules::AddressKey(*address, gate.declared().grouping, room));
  }
  return keys;
}

Json DenyingRulesJson(Site::Gates& gates, const Scope& scope, std::string_view typed) {
  Json list = Json::array();
  const Request no_headers;
  for (auto& [name, gate] : gates) {
    const std::optional<IpAddress> address = AddressFor(gate.declared(), typed);
    if (!address || !scope.HasGate(name)) continue;
    gate.check.Match({no_headers, *address});
    const DeclaredRule* decider = gate.check.deciding_rule();
    for (const rules::GateCheck::Claim& claim : gate.check.claims()) {
      const DeclaredRule& rule = gate.declared().rules[claim.rule];
      if (rule.action == RuleAction::kDeny && !rule.conditions.networks.empty()) {
        list.push_back(RuleJson(gate.declared(), rule));
        list.back()["all"] = &rule == decider && !MayExempt(gate.check);
      }
      if (&rule == decider) break;
    }
  }
  return list;
}

Json IndirectRulesJson(const Site::Gates& gates, const Scope& scope) {
  constexpr size_t kMostRules = 20;
  Json list = Json::array();
  for (const auto& [name, gate] : gates) {
    if (!scope.HasGate(name)) continue;
    for (const DeclaredRule& rule : gate.declared().rules) {
      const KeyPart::Source source = rule.key.parts.front().source;
      const bool is_callers = source == KeyPart::Source::kClaim || source == KeyPart::Source::kAccount;
      if ((rule.key.parts.size() == 1 && !is_callers) || rule.limiters.empty()) continue;
      list.push_back(RuleJson(gate.declared(), rule));
      if (list.size() == kMostRules) return list;
    }
  }
  return list;
}

}  // namespace hotkv::http
