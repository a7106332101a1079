// Matching and keys. The parts are a pattern, a target, a host, and the values of Cookie and Authorization.
#include <string>
#include <vector>

#include "daemon/rules/keys.h"
#include "daemon/rules/rule_warnings.h"
#include "limiter/policy/policy.h"
#include "tests/fuzz/target.h"
#include "tests/rules/visits.h"

namespace hotkv::fuzz {
namespace {

// Keeps, for each start of the text, whether the pattern so far matches it.
bool MatchesByTable(std::string_view pattern, std::string_view text) {
  std::vector<char> reached(text.size() + 1);
  reached[0] = 1;
  for (const char c : pattern) {
    std::vector<char> next(reached.size());
    for (size_t end = 0; end <= text.size(); ++end) {
      next[end] =
          c == '*' ? reached[end] || (end > 0 && next[end - 1]) : end > 0 && reached[end - 1] && text[end - 1] == c;
    }
    reached = next;
  }
  return reached.back() != 0;
}

void TryPaths(const std::string& pattern, const std::string& target) {
  const std::string path(rules::PathOf(target));
  const bool as_sent = MatchesByTable(pattern, path);
  Require(Pattern(pattern).Matches(path) == as_sent, "a star is any run of bytes");
  if (target.empty()) return;

  const bool limits = test::Limits(pattern, target);
  const bool exempts = test::Exempts(pattern, target);
  Require(limits || !as_sent, "a limit matches the path as sent");
  Require(!exempts || as_sent, "an exemption matches only the path as sent");
  for (const char* oddity : {"%", ";", "\\", "//", "/./", "/../"}) {
    Require(!exempts || (path + (path.ends_with('/') ? "" : "/")).find(oddity) == std::string::npos,
            "an exemption matches only a plain path");
  }
  const std::string with_query = target + "?/../" + pattern;
  Require(test::Limits(pattern, with_query) == limits && test::Exempts(pattern, with_query) == exempts,
          "the query never counts");
  Require(test::Limits(rules::NormalPath(path), target), "a limit matches the normalised path");
}

void TryKeys(const rules::Visit& visit) {
  using enum KeyPart::Source;
  for (const KeyPart::Source source : {kBearer, kCookie, kQuery, kPath, kHost}) {
    rules::KeyRoom room;
    const std::string alone(rules::MakeKey({{{source, "id"}}}, {}, visit, room));
    const std::string_view twice = rules::MakeKey({{{source, "id"}, {source, "id"}}}, {}, visit, room);
    Require(alone.size() <= kMaxKeyBytes && twice.size() <= kMaxKeyBytes, "a key is not too long");
    Require(alone.empty() == twice.empty(), "a list lacks a key if its part does");
    const KeyRecipe unhashed = {.parts = {{source, "id"}}, .plain_bytes = kMaxKeyBytes};
    const std::string plain(rules::MakeKey(unhashed, {}, visit, room));
    const std::string digest(plain.empty() ? "" : rules::DigestKey(plain, room));
    RequireSame(digest, std::string(rules::MakeKey({{{source, "id"}}, /*hashed=*/true}, {}, visit, room)),
                "a hashed key is the digest of the plain one");
    RequireSame(plain.size() > KeyRecipe().plain_bytes ? digest : plain, alone, "only a long key is hashed unasked");
  }
}

void TryWarnings(const std::string& pattern, const std::string& target) {
  const DeclaredGate gate = {.rules = {{.conditions = {.paths = {pattern}}, .action = RuleAction::kAllow}}};
  for (const std::string& warning : rules::FindDeadRules(gate)) {
    Require(!warning.starts_with(": gate '' can never") || !test::Exempts(pattern, target),
            "a rule that is said never to match does not");
  }
}

}  // namespace

void TryInput(std::string_view input) {
  std::vector<std::string> parts;
  for (const std::string_view part : SplitParts(input)) parts.emplace_back(part.substr(0, 256));
  parts.resize(5);
  TryPaths(parts[0], parts[1]);
  TryWarnings(parts[0], parts[1]);
  const test::HeaderList headers({{"Cookie", parts[3]}, {"Authorization", parts[4]}});
  rules::Visit visit = test::VisitTo(parts[1], headers);
  visit.host = parts[2];
  TryKeys(visit);
}

}  // namespace hotkv::fuzz
