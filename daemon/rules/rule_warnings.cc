#include "daemon/rules/rule_warnings.h"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/rules/path_forms.h"
#include "limiter/base/pattern.h"
#include "limiter/base/text.h"

namespace hotkv::rules {
namespace {

using Texts = std::vector<std::string>;

// Each says why no request can match a pattern, and is empty if one can.

std::string_view WhyNoMethod(std::string_view pattern) {
  const bool is_word = pattern.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_*") == std::string_view::npos;
  return is_word ? "" : R"(a method is one word, and several are a list such as ["GET", "POST"])";
}

std::string_view WhyNoPath(std::string_view pattern) {
  if (!pattern.starts_with('/') && !pattern.starts_with('*')) return "a path starts with '/'";
  return pattern.find('?') == std::string_view::npos ? "" : "the query is no part of the path";
}

std::string_view WhyNoExemptPath(std::string_view pattern) {
  if (const std::string_view why = WhyNoPath(pattern); !why.empty()) return why;
  if (IsPlainPath((pattern.starts_with('*') ? "/" : "") + std::string(pattern))) return "";
  return "an allow matches only a path without escapes, dot segments, repeated slashes or parameters";
}

std::string_view WhyNoHost(std::string_view pattern) {
  const bool is_name = HostName(pattern) == pattern && pattern.find_first_of("/ ,") == std::string_view::npos;
  return is_name ? "" : "a host is matched by its name alone, without a scheme, a port or a last dot";
}

// Why a path that could be sent is hardly the one that is meant. Empty if it may well be.
std::string_view DoubtPath(std::string_view pattern) {
  if (Trimmed(pattern) != pattern) return "it has a blank at its end";
  const auto has = [pattern](std::string_view part) { return pattern.find(part) != std::string_view::npos; };
  if (has(",/") || has(" /")) return R"(several paths are a list such as ["/a", "/b"])";
  const bool is_template = has("/:") || has("{") || has("<");
  const bool is_regex = pattern.ends_with('$') || has("|") || has("[") || has(".+");
  return is_template || is_regex ? "only '*' stands for other text, as in /users/*/posts" : "";
}

void FindDoubtfulPaths(const DeclaredGate& gate, const DeclaredRule& rule, Texts& warnings) {
  for (const std::string& path : rule.conditions.paths) {
    const std::string_view doubt = WhyNoPath(path).empty() ? DoubtPath(path) : "";
    if (doubt.empty()) continue;
    warnings.push_back(
        fmt::format("{}: {} takes the path {} literally: {}", rule.place, NameOfRule(gate, rule), Quoted(path), doubt));
  }
}

void FindDeadPatterns(const DeclaredGate& gate, const DeclaredRule& rule, Texts& warnings) {
  const auto examine = [&](std::string_view condition, const Texts& patterns,
                           std::string_view (*why_not)(std::string_view)) {
    for (const std::string& pattern : patterns) {
      const std::string_view why = why_not(pattern);
      if (why.empty()) continue;
      warnings.push_back(fmt::format("{}: {} can never match the {} {}: {}", rule.place, NameOfRule(gate, rule),
                                     condition, Quoted(pattern), why));
    }
  };
  const Conditions& conditions = rule.conditions;
  examine("method", conditions.methods, WhyNoMethod);
  examine("path", conditions.paths, rule.action == RuleAction::kAllow ? WhyNoExemptPath : WhyNoPath);
  examine("host", conditions.hosts, WhyNoHost);
  for (const std::vector<HeaderCondition>& item : conditions.headers) {
    for (const HeaderCondition& header : item) {
      if (std::ranges::all_of(header.values, [](const std::string& value) { return Trimmed(value) == value; }))
        continue;
      // The value may be a secret.
      warnings.push_back(fmt::format("{}: {} can never match a value of {} that has a blank at either end", rule.place,
                                     NameOfRule(gate, rule), header.name));
    }
  }
}

// Whether the wide condition holds whenever the narrow one does.
template <typename Item, typename Includes>
bool ListIncludes(const std::vector<Item>& wide, const std::vector<Item>& narrow, Includes includes) {
  const auto is_included = [&](const Item& item) {
    return std::ranges::any_of(wide, [&](const Item& outer) { return includes(outer, item); });
  };
  return wide.empty() || (!narrow.empty() && std::ranges::all_of(narrow, is_included));
}

// Only a star of the wide pattern can match a star of the narrow one, and it then matches all that this one does.
bool PatternIncludes(const std::string& wide, const std::string& narrow) { return Pattern(wide).Matches(narrow); }

bool MethodIncludes(const std::string& wide, const std::string& narrow) {
  return PatternIncludes(wide, narrow) || (narrow == "HEAD" && PatternIncludes(wide, "GET"));
}

bool DeniedPathIncludes(const std::string& wide, const std::string& narrow) {
  return PatternIncludes(FormsOfPattern(wide).back(), FormsOfPattern(narrow).back());
}

bool NetworkIncludes(const IpNetwork& wide, const IpNetwork& narrow) {
  return wide.prefix_bits <= narrow.prefix_bits && wide.Contains(narrow.base);
}

bool HeadersInclude(const std::vector<HeaderCondition>& wide, const std::vector<HeaderCondition>& narrow) {
  return std::ranges::all_of(wide, [&](const HeaderCondition& outer) {
    return std::ranges::any_of(narrow, [&](const HeaderCondition& inner) {
      return EqualsIgnoringCase(outer.name, inner.name) && ListIncludes(outer.values, inner.values, PatternIncludes);
    });
  });
}

bool HasOneOf(const Texts& patterns, std::initializer_list<std::string_view> wanted) {
  return std::ranges::find_first_of(patterns, wanted) != patterns.end();
}

bool Overrules(const DeclaredRule& decider, const DeclaredRule& rule) {
  const Conditions& wide = decider.conditions;
  const Conditions& narrow = rule.conditions;
  const auto path_includes = decider.action == RuleAction::kDeny ? DeniedPathIncludes : PatternIncludes;
  return (HasOneOf(wide.methods, {"*"}) || ListIncludes(wide.methods, narrow.methods, MethodIncludes)) &&
         (HasOneOf(wide.paths, {"*", "/*"}) || ListIncludes(wide.paths, narrow.paths, path_includes)) &&
         (HasOneOf(wide.hosts, {"*"}) || ListIncludes(wide.hosts, narrow.hosts, PatternIncludes)) &&
         ListIncludes(wide.headers, narrow.headers, HeadersInclude) &&
         ListIncludes(wide.claims, narrow.claims, HeadersInclude) &&
         ListIncludes(wide.networks, narrow.networks, NetworkIncludes);
}

void FindOverruling(const DeclaredGate& gate, const DeclaredRule& rule, Texts& warnings) {
  for (const DeclaredRule& decider : gate.rules) {
    // An action beats every limit, and the actions that follow it.
    if (&decider == &rule && rule.action != RuleAction::kCharge) return;
    if (decider.action == RuleAction::kCharge || !Overrules(decider, rule)) continue;
    const bool allows = decider.action == RuleAction::kAllow;
    const bool leaves_odd_paths = allows && rule.action != RuleAction::kAllow && !decider.conditions.paths.empty();
    warnings.push_back(fmt::format("{}: {} can never {}: rule {} {} all its requests first{}", rule.place,
                                   NameOfRule(gate, rule), rule.name.empty() ? "charge its limiters" : "match",
                                   Quoted(decider.name), allows ? "allows" : "denies",
                                   leaves_odd_paths ? ", apart from those whose path is oddly spelt" : ""));
    return;
  }
}

}  // namespace

std::vector<std::string> FindDeadRules(const DeclaredGate& gate) {
  Texts warnings;
  for (const DeclaredRule& rule : gate.rules) {
    FindDeadPatterns(gate, rule, warnings);
    FindDoubtfulPaths(gate, rule, warnings);
    FindOverruling(gate, rule, warnings);
  }
  return warnings;
}

std::string NameOfRule(const DeclaredGate& gate, const DeclaredRule& rule) {
  return (rule.name.empty() ? "" : "rule " + Quoted(rule.name) + " of ") + "gate " + Quoted(gate.name);
}

}  // namespace hotkv::rules
