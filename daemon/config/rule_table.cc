#include "daemon/config/rule_table.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "daemon/rules/keys.h"
#include "limiter/base/text.h"
#include "limiter/policy/policy.h"

namespace hotkv {
namespace {

using KeySource = KeyPart::Source;

constexpr size_t kMaxRuleLimiters = 16;

// In the order of KeySource.
constexpr auto kKeySourceNames = std::to_array<std::string_view>(
    {"client_ip", "header", "bearer", "cookie", "query", "method", "path", "host", "text", "jwt", "account"});
constexpr Choices kKeySources(
    "client_ip ip ip_address address client_address remote_addr "
    "remote_ip|header|bearer|cookie|query|method|path|host|text|jwt claim|account");
constexpr Choices kRuleActions("allow accept pass permit exempt|deny block refuse reject");
constexpr Choices kAddressHeaders(
    "cf_connecting_ip true_client_ip fastly_client_ip x_real_ip x_forwarded_for forwarded");

bool IsWordWith(std::string_view marks, std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [marks](char c) {
    return absl::ascii_isalnum(static_cast<unsigned char>(c)) || marks.find(c) != std::string_view::npos;
  });
}

// Empty if the key is absent. An empty list is refused, since it could mean everything or nothing.
std::vector<std::string> ReadItems(const TableReader& table, std::string_view key) {
  std::vector<std::string> items = table.List(key).value_or(std::vector<std::string>());
  if (items.empty() && table.Has(key)) table.Fail(key, "must not be an empty list");
  return items;
}

std::vector<std::string> ReadLimiterNames(const TableReader& table) {
  std::vector<std::string> names = table.List("limiters").value_or(std::vector<std::string>());
  if (names.size() > kMaxRuleLimiters || (names.empty() && table.Has("limiters") && !table.Has("rule"))) {
    table.Fail("limiters", fmt::format("must list 1 to {} limiters", kMaxRuleLimiters));
  }
  for (auto name = names.begin(); name != names.end(); ++name) {
    if (name->empty() || name->size() > kMaxNameBytes) table.Fail("limiters", "a name must have 1 to 256 bytes");
    if (std::any_of(names.begin(), name, [&](const auto& earlier) { return EqualsIgnoringCase(earlier, *name); })) {
      table.Fail("limiters", Quoted(*name) + " is listed twice (the RateLimit header ignores letter case)");
    }
  }
  return names;
}

bool HasFittingName(const KeyPart& part, bool has_colon) {
  if (part.source == KeySource::kHeader || part.source == KeySource::kCookie) return IsHeaderName(part.name);
  return part.source == KeySource::kQuery || part.source == KeySource::kText || part.source == KeySource::kClaim
             ? !part.name.empty()
             : !has_colon;
}

KeyPart ReadKeyPart(const TableReader& table, std::string_view text) {
  if (const std::optional<KeyPart> part = ParseKeyPart(text)) return *part;
  table.Fail("key", MustBe("one of client_ip, header:NAME, bearer, cookie:NAME, query:NAME, method, path, host, "
                           "text:TEXT, jwt:CLAIM and account",
                           text));
}

Complaint DoubtKeyPart(const KeyPart& part) {
  if (part.source != KeySource::kHeader) return std::nullopt;
  if (EqualsIgnoringCase(part.name, "Authorization")) {
    return R"(each spelling of the scheme is a key of its own: for a token, write key = "bearer")";
  }
  if (!kAddressHeaders.Find(part.name)) return std::nullopt;
  return fmt::format(
      R"(each IPv6 address of a visitor is a key of its own: give the gate client_ip = "header:{}" instead)",
      part.name);
}

bool IsChosenByName(const KeyPart& part) {
  return part.source == KeySource::kHeader || part.source == KeySource::kQuery;
}

bool LooksSecret(const KeyPart& part) {
  if (IsChosenByName(part)) return rules::NamesSecret(part.name);
  return part.source == KeySource::kBearer || part.source == KeySource::kCookie;
}

// The rule has the gate's key so far.
void ReadKey(const TableReader& table, DeclaredRule& rule) {
  KeyRecipe& recipe = rule.key;
  const bool gate_says_hash = recipe.hashed && !rule.hashed_by_default;
  if (table.Has("key")) {
    recipe.parts.clear();
    recipe.folded = false;
    for (const std::string& text : ReadItems(table, "key")) {
      recipe.parts.push_back(ReadKeyPart(table, text));
      table.Warn("key", DoubtKeyPart(recipe.parts.back()));
    }
    recipe.hashed = rule.hashed_by_default = std::ranges::any_of(recipe.parts, LooksSecret);
  }
  recipe.folded = table.Boolean("fold_key").value_or(recipe.folded);
  if (const std::optional<bool> hashed = table.Boolean("hash_key")) {
    recipe.hashed = *hashed;
    rule.hashed_by_default = false;
  } else if (gate_says_hash && !recipe.hashed && std::ranges::any_of(recipe.parts, IsChosenByName)) {
    table.Warn("key",
               "is not hashed, since the gate's hash_key goes with the gate's key: give the rule a hash_key too");
  }
}

uint16_t ReadRefundedStatus(const TableReader& table, const std::string& word) {
  if (word.size() == 3 && word.front() >= '1' && word.front() <= '5') {
    if (EqualsIgnoringCase(word.substr(1), "xx")) return static_cast<uint16_t>(word.front() - '0');
    if (std::ranges::all_of(word, absl::ascii_isdigit)) return static_cast<uint16_t>(std::stoi(word));
  }
  table.Fail("refund", MustBe(R"(a status such as "303", or a class such as "5xx")", word));
}

// "10.1.*" and "10.1.*.*" are 10.1.0.0/16.
std::optional<IpNetwork> ParseStarredNetwork(const std::string& text) {
  absl::string_view start = text;
  while (absl::ConsumeSuffix(&start, ".*")) {
  }
  const auto octets = std::ranges::count(start, '.') + 1;
  if (start.size() == text.size() || octets > 3 || std::ranges::count(text, '.') > 3) return std::nullopt;
  std::string base(start);
  for (auto octet = octets; octet < 4; ++octet) base += ".0";
  return IpNetwork::Parse(fmt::format("{}/{}", base, 8 * octets));
}

std::vector<IpNetwork> ReadNetworks(const TableReader& table) {
  std::vector<IpNetwork> networks;
  bool everyone = false;
  for (const std::string& item : ReadItems(table, "from")) {
    const std::string text(Trimmed(item));
    const std::optional<IpNetwork> network = text.ends_with('*') ? ParseStarredNetwork(text) : IpNetwork::Parse(text);
    if (network) {
      networks.push_back(*network);
    } else if (text == "*") {
      everyone = true;
    } else {
      table.Fail("from", MustBe("an IP address, or a network such as 10.0.0.0/8", item));
    }
  }
  if (everyone) networks.clear();
  return networks;
}

std::vector<HeaderCondition> ReadHeaderTable(const TableReader& table) {
  std::vector<HeaderCondition> headers;
  for (const std::string_view name : table.Keys()) {
    if (!IsHeaderName(name)) table.Fail(name, "is not the name of a header");
    if (EqualsIgnoringCase(name, "Host")) table.Fail(name, "is the proxy's own header here: use the condition host");
    headers.push_back({std::string(name), ReadItems(table, name)});
  }
  return headers;
}

// TOML makes nested tables of a name with points.
void AddClaimConditions(const TableReader& table, const std::string& prefix, std::vector<HeaderCondition>& claims) {
  for (const std::string_view key : table.Keys()) {
    const std::string name = prefix + std::string(key);
    if (table.IsTable(key)) {
      AddClaimConditions(table.InlineTables(key).front(), name + ".", claims);
    } else if (table.IsBoolean(key)) {
      claims.push_back({name, {table.Boolean(key).value() ? "true" : "false"}});
    } else if (claims.emplace_back(HeaderCondition{name, table.Words(key)}).values.empty()) {
      table.Fail(key, "must not be an empty list");
    }
  }
}

std::vector<std::string> ReadPatterns(const TableReader& table, std::string_view key) {
  std::vector<std::string> patterns = ReadItems(table, key);
  if (std::ranges::count(patterns, "") > 0) table.Fail(key, "must not be empty");
  return patterns;
}

Conditions ReadConditions(const TableReader& table) {
  Conditions conditions = {ReadPatterns(table, "method"), ReadPatterns(table, "path"), ReadPatterns(table, "host"),
                           ReadNetworks(table)};
  for (std::string& method : conditions.methods) absl::AsciiStrToUpper(&method);
  for (std::string& host : conditions.hosts) absl::AsciiStrToLower(&host);
  for (const TableReader& item : table.InlineTables("header")) conditions.headers.push_back(ReadHeaderTable(item));
  for (const TableReader& item : table.InlineTables("claim"))
    AddClaimConditions(item, "", conditions.claims.emplace_back());
  return conditions;
}

}  // namespace

std::string ReadPlainName(const TableReader& table) {
  std::string name = table.Text("name").value();
  // It goes into a path or a header, where no proxy should have a reason to encode or to resolve it.
  if (!IsWordWith("-_.", name) || name.starts_with('.') || name.size() > kMaxNameBytes) {
    table.Fail("name", "must be 1 to 256 letters, digits, '-', '_' or '.', with no '.' first, not " + Quoted(name));
  }
  return name;
}

bool IsHeaderName(std::string_view text) { return IsWordWith("!#$%&'*+-.^_`|~", text); }

std::optional<KeyPart> ParseKeyPart(std::string_view text) {
  const size_t colon = text.find(':');
  const bool has_colon = colon != std::string_view::npos;
  if (const std::optional<std::string> source = kKeySources.Find(text.substr(0, colon))) {
    KeyPart part = {static_cast<KeySource>(std::ranges::find(kKeySourceNames, *source) - kKeySourceNames.begin()),
                    std::string(has_colon ? Trimmed(text.substr(colon + 1)) : "")};
    if (HasFittingName(part, has_colon)) return part;
  }
  return std::nullopt;
}

void ReadCharge(const TableReader& table, DeclaredRule& rule) {
  rule.limiters = ReadLimiterNames(table);
  ReadKey(table, rule);
  rule.cost = table.Integer("cost", 0, kMaxInteger).value_or(rule.cost);
  rule.terms.reported_cost = table.Boolean("reported_cost").value_or(rule.terms.reported_cost);
  if (!table.Has("refund")) return;
  rule.terms.refund.clear();
  for (const std::string& word : table.Words("refund")) rule.terms.refund.push_back(ReadRefundedStatus(table, word));
}

DeclaredRule ReadRuleTable(const TableReader& table, const DeclaredRule& own) {
  table.AllowOnly({"name", "method", "path", "host", "from", "header", "claim", "action", "limiters", "key", "hash_key",
                   "fold_key", "cost", "refund", "reported_cost"});
  table.Require({"name"});
  DeclaredRule rule = {.name = ReadPlainName(table), .conditions = ReadConditions(table), .place = table.Place("name")};
  if (const std::optional<std::string> action = table.Choice("action", kRuleActions)) {
    rule.action = *action == "allow" ? RuleAction::kAllow : RuleAction::kDeny;
    for (const std::string_view key : {"limiters", "key", "hash_key", "fold_key", "cost", "refund", "reported_cost"}) {
      if (table.Has(key)) table.Fail(key, "has no use in a rule with an action, which charges nothing");
    }
    return rule;
  }
  if (!table.Has("limiters")) table.Fail("limiters", "is missing: a rule needs either limiters or an action");
  rule.key = own.key;
  rule.hashed_by_default = own.hashed_by_default;
  rule.cost = own.cost;
  rule.terms = own.terms;
  ReadCharge(table, rule);
  return rule;
}

}  // namespace hotkv
