#include "daemon/rules/meant_key.h"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/rules/keys.h"
#include "limiter/base/text.h"

namespace hotkv::rules {
namespace {

bool IsOnly(const KeyRecipe& recipe, KeyPart::Source source) {
  return recipe.parts.size() == 1 && recipe.parts.front().source == source;
}

// The key is whatever the request or the config has, so it may be an address as it was typed.
bool TakesAddressesAsTheyStand(const KeyRecipe& recipe) {
  using enum KeyPart::Source;
  return !recipe.hashed && (IsOnly(recipe, kHeader) || IsOnly(recipe, kCookie) || IsOnly(recipe, kQuery));
}

// Such as [2001:db8::1], as a URL or a log has it.
std::string_view WithoutBrackets(std::string_view text) {
  return text.starts_with('[') && text.ends_with(']') ? text.substr(1, text.size() - 2) : text;
}

MeantKey MeantByNetwork(const DeclaredGate& gate, const KeyRecipe& recipe, const IpNetwork& network,
                        std::string_view typed) {
  const int kept_bits = network.base.is_v4() ? 96 + gate.grouping.ipv4_bits : gate.grouping.ipv6_bits;
  if (network.prefix_bits < kept_bits) {
    return {.key = "",
            .advice = fmt::format(
                R"(gate {0} has no one key for the network {1}: give it a [[gate.rule]] with from = "{1}", )"
                R"(and with action = "deny" or "allow", or limiters of its own)",
                Quoted(gate.name), typed)};
  }
  KeyRoom room;
  std::string_view key = AddressKey(network.base, gate.grouping, room);
  if (recipe.hashed && IsOnly(recipe, KeyPart::Source::kAddress)) key = DigestKey(key, room);
  return {std::string(key), fmt::format("gate {} counts {} under the key '{}'", Quoted(gate.name), typed, key)};
}

// Empty if the rule neither hashes nor folds such a key.
std::string HashedInRule(const DeclaredGate& gate, const KeyRecipe& recipe, std::string_view typed) {
  typed = Trimmed(typed);
  if (IsOnly(recipe, KeyPart::Source::kBearer) && !BearerToken(typed).empty()) typed = BearerToken(typed);
  const std::string folded = recipe.folded ? Folded(typed) : "";
  if (recipe.folded && !recipe.hashed && folded.size() <= recipe.plain_bytes) return folded != typed ? folded : "";
  if (recipe.folded) typed = folded;
  if ((!recipe.hashed && typed.size() <= recipe.plain_bytes) || typed.starts_with(kDigestMark)) return "";
  if (IsOnly(recipe, KeyPart::Source::kAddress)) {
    const std::optional<IpNetwork> network = IpNetwork::Parse(WithoutBrackets(typed));
    return network ? MeantByNetwork(gate, recipe, *network, typed).key : "";
  }
  KeyRoom room;
  return std::string(DigestKey(typed, room));
}

// Empty if the rule may well charge the key as it was typed.
std::optional<MeantKey> MeantInRule(const DeclaredGate& gate, const KeyRecipe& recipe, std::string_view typed) {
  if (const std::optional<IpNetwork> network = IpNetwork::Parse(WithoutBrackets(typed))) {
    MeantKey meant = MeantByNetwork(gate, recipe, *network, WithoutBrackets(typed));
    const bool may_be_right = TakesAddressesAsTheyStand(recipe) && typed.find('/') == std::string_view::npos;
    return may_be_right || meant.key == typed ? std::nullopt : std::optional(std::move(meant));
  }
  const std::string key = HashedInRule(gate, recipe, typed);
  if (key.empty()) return std::nullopt;
  if (!key.starts_with(kDigestMark))
    return MeantKey{
        key, fmt::format("gate {} folds its keys, and counts that one under {}", Quoted(gate.name), Quoted(key))};
  return MeantKey{key, fmt::format("gate {} hashes its {}keys, and counts that one under '{}'", Quoted(gate.name),
                                   recipe.hashed ? "" : "long ", key)};
}

}  // namespace

std::optional<MeantKey> FindMeantKey(std::span<const DeclaredGate> gates, std::string_view limiter,
                                     std::string_view typed) {
  std::optional<MeantKey> first;
  for (const DeclaredGate& gate : gates) {
    for (const DeclaredRule& rule : gate.rules) {
      if (std::ranges::find(rule.limiters, limiter) == rule.limiters.end()) continue;
      // A rule that only counts addresses charges no other key, and so says nothing about one.
      if (IsOnly(rule.key, KeyPart::Source::kAddress) && !IpNetwork::Parse(WithoutBrackets(typed))) continue;
      std::optional<MeantKey> meant = MeantInRule(gate, rule.key, typed);
      if (!meant) return std::nullopt;
      if (!first) first = std::move(meant);
    }
  }
  return first;
}

std::set<std::string> FindHashedKeys(std::span<const DeclaredGate> gates, std::string_view limiter,
                                     std::string_view typed) {
  std::set<std::string> keys;
  for (const DeclaredGate& gate : gates) {
    for (const DeclaredRule& rule : gate.rules) {
      if (std::ranges::find(rule.limiters, limiter) == rule.limiters.end()) continue;
      keys.insert(HashedInRule(gate, rule.key, typed));
    }
  }
  keys.erase("");
  return keys;
}

}  // namespace hotkv::rules
