#include "daemon/config/gate_table.h"

#include <set>
#include <utility>

#include "daemon/config/caller_settings.h"
#include "daemon/config/rule_table.h"
#include "daemon/rules/keys.h"
#include "limiter/base/duration.h"
#include "limiter/base/text.h"

namespace hotkv {
namespace {

// Not "open" and "closed" alone: an open circuit breaker lets nothing through, and an open gate everything.
constexpr Choices kErrorAnswers(
    "approximate approx|allow accept pass permit fail_open|deny block refuse reject fail_closed");
constexpr Choices kDenyFormats("text plain|json");
constexpr Choices kProxies("forwarded nginx caddy traefik haproxy|ingress-nginx|envoy ext_authz istio");

std::vector<DeclaredRule> ReadRules(const TableReader& table) {
  DeclaredRule own = {.place = table.Place("limiters")};
  ReadCharge(table, own);
  std::vector<DeclaredRule> rules;
  if (!own.limiters.empty()) rules.push_back(own);
  std::set<std::string> names;
  for (const TableReader& rule : table.Tables("rule")) {
    rules.push_back(ReadRuleTable(rule, own));
    if (!names.insert(rules.back().name).second) rule.Fail("name", Quoted(rules.back().name) + " is declared twice");
  }
  if (rules.empty()) table.Fail("limiters", "is missing: a gate needs limiters, or a [[gate.rule]]");
  return rules;
}

AddressSource ReadAddressSource(const TableReader& table) {
  constexpr std::string_view kMark = "header:";
  const std::string text = table.Text("client_ip").value_or(AddressSource().header);
  std::string_view name = Trimmed(text);
  const bool marked = EqualsIgnoringCase(name.substr(0, kMark.size()), kMark);
  if (marked) name = Trimmed(name.substr(kMark.size()));
  if (EqualsIgnoringCase(name, AddressSource().header)) return {};
  if (EqualsIgnoringCase(name, "Forwarded")) return {AddressSource::Syntax::kForwarded, "Forwarded"};
  if (!marked || !IsHeaderName(name)) {
    table.Fail("client_ip",
               MustBe(R"("X-Forwarded-For", "Forwarded" or a header such as "header:CF-Connecting-IP")", text));
  }
  return {AddressSource::Syntax::kOneAddress, std::string(name)};
}

int64_t ReadWait(const TableReader& table, std::string_view key, int64_t least_ms, int64_t default_ms) {
  const int64_t ms = table.Time(key, {.least_ms = least_ms, .most_ms = kMinuteMs}).value_or(default_ms);
  if (ms > 0) table.Warn(key, DoubtMilliseconds(table.Word(key).value_or(""), /*least_likely_ms=*/100));
  return ms;
}

bool HasOneLimiter(const DeclaredGate& gate) {
  std::set<std::string> names;
  for (const DeclaredRule& rule : gate.rules) names.insert(rule.limiters.begin(), rule.limiters.end());
  return names.size() == 1;
}

// The values may be secrets, so only a digest shows that they have changed.
std::string DescribeHeaders(const TableReader& rule) {
  std::string text;
  for (const TableReader& item : rule.InlineTables("header")) {
    rules::KeyRoom room;
    text += " header =";
    for (const std::string_view name : item.Keys()) text.append(" ").append(name);
    text.append(" ").append(rules::DigestKey(item.OneLine(), room).substr(0, rules::kDigestMark.size() + 8));
  }
  return text;
}

}  // namespace

DeclaredGate ReadGateTable(const TableReader& table) {
  table.AllowOnly({"name",        "limiters",    "key",         "hash_key",      "cost",        "client_ip",
                   "ipv4_prefix", "ipv6_prefix", "deny_status", "deny_format",   "on_error",    "deadline",
                   "max_wait",    "proxy",       "refund",      "reported_cost", "ticket_time", "fold_key",
                   "plan",        "jwt",         "accounts",    "account_key",   "rule"});
  table.Require({"name"});
  DeclaredGate gate = {
      .name = ReadPlainName(table), .rules = ReadRules(table), .address_source = ReadAddressSource(table)};
  AddressGrouping& grouping = gate.grouping;
  grouping.ipv4_bits = static_cast<int>(table.Integer("ipv4_prefix", 1, 32).value_or(grouping.ipv4_bits));
  grouping.ipv6_bits = static_cast<int>(table.Integer("ipv6_prefix", 1, 128).value_or(grouping.ipv6_bits));
  const std::optional<std::string> proxy = table.Choice("proxy", kProxies);
  if (proxy == "envoy") gate.proxy = Proxy::kEnvoy;
  if (proxy == "ingress-nginx") {
    gate.proxy = Proxy::kIngressNginx;
    // It turns any denial but this one and 401 into 500.
    gate.deny_status = 403;
  }
  gate.deny_status = static_cast<int>(table.Integer("deny_status", 400, 599).value_or(gate.deny_status));
  gate.deny_in_json = table.Choice("deny_format", kDenyFormats) == "json";
  const std::optional<std::string> on_error = table.Choice("on_error", kErrorAnswers);
  if (on_error == "allow") gate.on_error = rules::OnError::kAllow;
  if (on_error == "deny") gate.on_error = rules::OnError::kDeny;
  gate.deadline_ms = ReadWait(table, "deadline", 1, gate.deadline_ms);
  gate.max_wait_ms = ReadWait(table, "max_wait", 0, gate.max_wait_ms);
  gate.ticket_ms =
      table.Time("ticket_time", {.least_ms = kSecondMs, .most_ms = 24 * 60 * kMinuteMs}).value_or(gate.ticket_ms);
  if (gate.max_wait_ms > 0 && !HasOneLimiter(gate)) {
    table.Fail("max_wait", "needs a gate with only one limiter, its rules included, and that has to be a bucket");
  }
  ReadCallerSettings(table, gate);
  return gate;
}

std::map<std::string, std::string> DescribeGateTable(const TableReader& table) {
  const std::string name = table.Text("name").value();
  std::map<std::string, std::string> texts = {{name, table.OneLine("rule")}};
  const char* separator = " rules = ";
  for (const TableReader& rule : table.Tables("rule")) {
    const std::string rule_name = rule.Text("name").value();
    texts[name].append(std::exchange(separator, ", ")).append(rule_name);
    texts[std::string(name).append("/").append(rule_name)] = rule.OneLine("header") + DescribeHeaders(rule);
  }
  return texts;
}

}  // namespace hotkv
