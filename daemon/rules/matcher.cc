#include "daemon/rules/matcher.h"

#include <algorithm>
#include <utility>

namespace hotkv::rules {
namespace {

std::vector<Pattern> Compile(const std::vector<std::string>& texts) { return {texts.begin(), texts.end()}; }

bool AnyMatches(const std::vector<Pattern>& patterns, std::string_view text) {
  return std::ranges::any_of(patterns, [text](const Pattern& pattern) { return pattern.Matches(text); });
}

Uint128 NumberOf(const IpAddress& address) {
  Uint128 number = 0;
  for (const uint8_t byte : address.bytes) number = number << 8U | byte;
  return number;
}

}  // namespace

Matcher::Matcher(std::span<const DeclaredRule> rules) {
  for (const DeclaredRule& rule : rules) {
    matches_.push_back({rules_.size()});
    has_conditions_ = has_conditions_ || !rule.conditions.empty();
    has_hosts_ = has_hosts_ || !rule.conditions.hosts.empty();
    AddRule(rule);
  }
  paths_.Finish();
  ipv4_networks_.Finish();
  ipv6_networks_.Finish();
}

void Matcher::AddRule(const DeclaredRule& declared) {
  const Conditions& conditions = declared.conditions;
  const size_t place = rules_.size();
  Rule& rule = rules_.emplace_back(Rule{.exempts = declared.action == RuleAction::kAllow,
                                        .has_paths = !conditions.paths.empty(),
                                        .has_networks = !conditions.networks.empty(),
                                        .methods = Compile(conditions.methods),
                                        .hosts = Compile(conditions.hosts),
                                        .headers = CompileTests(conditions.headers),
                                        .claims = CompileTests(conditions.claims)});
  if (AnyMatches(rule.methods, "GET")) rule.methods.emplace_back("HEAD");
  for (const std::string& path : conditions.paths) {
    for (const std::string& form : rule.exempts ? std::vector{path} : FormsOfPattern(path)) IndexPath(place, form);
  }
  for (const IpNetwork& network : conditions.networks) {
    const Uint128 host_bits = network.prefix_bits == 128 ? 0 : ~Uint128{0} >> network.prefix_bits;
    const Uint128 base = NumberOf(network.base);
    (network.base.is_v4() ? ipv4_networks_ : ipv6_networks_).Add({base & ~host_bits, base | host_bits}, place);
  }
  if (!rule.has_paths && !rule.has_networks) unindexed_.push_back(place);
}

Matcher::HeaderTests Matcher::CompileTests(const std::vector<std::vector<HeaderCondition>>& items) {
  HeaderTests compiled;
  for (const std::vector<HeaderCondition>& item : items) {
    std::vector<HeaderTest>& tests = compiled.emplace_back();
    for (const HeaderCondition& header : item) tests.push_back({header.name, Compile(header.values)});
  }
  return compiled;
}

void Matcher::IndexPath(size_t rule, std::string_view pattern) {
  PathTest test = {rule, Pattern(pattern)};
  PrefixRange range;
  AssignInLowerCase(range.prefix, test.pattern.prefix);
  paths_.Add(std::move(range), std::move(test));
}

void Matcher::Search(const Visit& visit) {
  ++search_;
  found_.clear();
  matches_.clear();
  AssignInUpperCase(method_, visit.method);
  if (has_hosts_) AssignInLowerCase(host_, HostName(visit.host));
  if (!paths_.empty()) SearchPaths(visit);
  SearchNetworks(visit.address, visit.address_in_doubt);
  if (const std::optional<IpAddress> translated = visit.address.BehindNat64()) {
    SearchNetworks(*translated, visit.address_in_doubt);
  }
  for (const size_t place : unindexed_) TryRule(place, visit);
  for (const size_t place : found_) TryRule(place, visit);
  std::ranges::sort(matches_, {}, &Match::rule);
}

void Matcher::SearchPaths(const Visit& visit) {
  const std::string_view sent = PathOf(visit.target);
  path_.Read(sent);
  if (visit.target.empty() || path_.tangled()) {
    for (size_t place = 0; place < rules_.size(); ++place) {
      Rule& rule = rules_[place];
      if (!rule.has_paths || (rule.exempts && !visit.target.empty())) continue;
      rule.path_search = search_;
      found_.push_back(place);
    }
    return;
  }
  const std::string_view plain = path_.plain() && visit.target.starts_with('/') ? sent : "";
  for (const std::string& form : path_.forms()) {
    SearchPathForm(form, plain);
    if (form.ends_with('/')) SearchPathForm(WithoutLastSlash(form), plain);
  }
}

// `plain` is the path as it was sent, or empty if that can earn no exemption.
void Matcher::SearchPathForm(std::string_view form, std::string_view plain) {
  paths_.ForEachContaining(form, [&](const PathTest& test) {
    Rule& rule = rules_[test.rule];
    if (rule.path_search == search_) return;
    if (rule.exempts ? plain.empty() || !test.pattern.Matches(plain) : !test.pattern.Matches(form)) return;
    rule.path_search = search_;
    found_.push_back(test.rule);
  });
}

void Matcher::SearchNetworks(const IpAddress& address, bool in_doubt) {
  (address.is_v4() ? ipv4_networks_ : ipv6_networks_).ForEachContaining(NumberOf(address), [&](size_t place) {
    Rule& rule = rules_[place];
    if (rule.address_search == search_ || (rule.exempts && in_doubt)) return;
    rule.address_search = search_;
    if (!rule.has_paths) found_.push_back(place);
  });
}

// The rule's paths, if it has any, match or cannot be told.
void Matcher::TryRule(size_t place, const Visit& visit) {
  const Rule& rule = rules_[place];
  if (rule.has_networks && rule.address_search != search_) return;
  if (!rule.methods.empty() && !visit.method.empty() && !MethodMatches(rule, visit.method)) return;
  if (!rule.hosts.empty() && !visit.host.empty() && !AnyMatches(rule.hosts, host_)) return;
  // Programs disagree on which of two headers counts.
  if (!rule.headers.empty() && !HeadersMatch(rule.headers, visit.headers, rule.exempts)) return;
  if (!rule.claims.empty() && (visit.claims == nullptr || !HeadersMatch(rule.claims, *visit.claims, false))) return;
  Fault fault = Fault::kNone;
  if (!rule.hosts.empty() && visit.host.empty()) fault = Fault::kNoHost;
  if (!rule.methods.empty() && visit.method.empty()) fault = Fault::kNoMethod;
  if (rule.has_paths && visit.target.empty()) fault = Fault::kNoPath;
  matches_.push_back({place, fault});
}

bool Matcher::MethodMatches(const Rule& rule, std::string_view sent) const {
  return AnyMatches(rule.methods, rule.exempts ? sent : method_);
}

bool Matcher::HeadersMatch(const HeaderTests& items, const Headers& headers, bool needs_every_value) {
  const auto passes = [&](const HeaderTest& test) {
    const HeaderValues values = headers.Find(test.name);
    const auto matches = [&test](std::string_view value) { return AnyMatches(test.values, value); };
    return needs_every_value ? !values.empty() && std::ranges::all_of(values, matches)
                             : std::ranges::any_of(values, matches);
  };
  return std::ranges::any_of(items, [&](const auto& tests) { return std::ranges::all_of(tests, passes); });
}

}  // namespace hotkv::rules
