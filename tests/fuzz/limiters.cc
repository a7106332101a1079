#include "tests/fuzz/limiters.h"

#include <vector>

#include "limiter/account.h"
#include "limiter/decimal.h"
#include "limiter/limit_editor.h"
#include "limiter/sweeper.h"
#include "tests/fuzz/target.h"

namespace hotkv::fuzz {
namespace {

std::vector<std::string> KeysOf(const Limiter& limiter) {
  std::vector<std::string> keys;
  uint64_t hash = 0;
  do {
    limiter.keys().VisitShard(hash, [&](const Entry& entry) { keys.emplace_back(entry.key.view()); });
    hash = limiter.keys().ShardEnd(hash) + 1;
  } while (hash != 0);
  return keys;
}

void ExerciseKey(Limiter& limiter, const Key& key, const Operation& operation) {
  const LongDecision before = Account(limiter, key, operation).Weigh(1);
  Require(before.current >= 0 && before.remaining >= 0 && before.remaining <= before.limit, "usage is in range");
  Require(before.allowed == (before.retry_after_ms == 0) && before.retry_after_ms >= kNeverFits, "only a denial waits");
  Require(before.next_ms >= 0 && before.next_ms <= before.reset_ms, "units come back before all have");
  Require((before.current > 0) == (before.reset_ms > 0) || before.limit == 0, "what is in use takes time to come back");

  const bool charged = Account(limiter, key, operation).Check(1).failure == Failure::kNone && before.allowed;
  const int64_t charge = Account(limiter, key, operation).Peek().current - before.current;
  // A shadow that has no room for the key lets it through uncounted, as does a window whose stored floor lies ahead.
  const bool may_miss = limiter.policy().shadow || limiter.definition().floor_ms >= operation.now.steady_ms();
  Require(charge == (charged ? 1 : 0) || (charge == 0 && may_miss), "a check charges its cost or nothing");

  std::ignore = Account(limiter, key, operation).Adjust(3, 0);
  std::ignore = Account(limiter, key, operation).Adjust(-2, 1);
  const int64_t used = Account(limiter, key, operation).Peek().current;
  std::ignore =
      LimitEditor(limiter, operation)
          .SetOverride(key, limiter.OverrideOf(key, operation.now.steady_us) != nullptr ? std::nullopt
                                                                                        : std::optional<int64_t>(7));
  Require(Account(limiter, key, operation).Peek().current == used, "an override keeps the usage");
}

}  // namespace

std::map<std::string, Usage> LiveKeys(Limiter& limiter, const Operation& operation) {
  std::map<std::string, Usage> live;
  for (const std::string& key : KeysOf(limiter)) {
    if (Usage usage = Account(limiter, limiter.Hash(key), operation).Export(); usage != Usage())
      live[key] = std::move(usage);
  }
  return live;
}

std::string Portrait(Limiter& limiter, const Operation& operation) {
  // Any look may be the first to see that a period has ended.
  limiter.WindowMs(operation);
  std::string text = "limiter " + Encode(limiter.definition()) + "\ntally " + Encode(limiter.tally()) + "\n";
  for (const auto& [key, own] : limiter.overrides()) {
    text.append("override ").append(key).append(" ").append(std::to_string(own.limit)).append("\n");
  }
  for (const auto& [key, usage] : LiveKeys(limiter, operation)) {
    text.append("key ").append(key).append(" ").append(FormatDecimal(usage.femtos, 0));
    for (const Charge& charge : usage.charges) {
      text.append(" ").append(std::to_string(charge.units)).append("@").append(std::to_string(charge.time_ms));
    }
    text += '\n';
  }
  return text;
}

std::string Portrait(Registry& registry, const Operation& operation) {
  std::string text;
  for (const auto& [id, limiter] : registry.limiters()) text += Portrait(*limiter, operation);
  return text;
}

void Exercise(Limiter& limiter, const Operation& operation) {
  constexpr size_t kMostKeys = 6;
  std::vector<std::string> keys = KeysOf(limiter);
  keys.resize(std::min(keys.size(), kMostKeys));
  keys.emplace_back(limiter.overrides().empty() ? "new" : std::string(limiter.overrides().begin()->first));
  for (const std::string& key : keys) ExerciseKey(limiter, limiter.Hash(key), operation);

  Policy policy = limiter.policy();
  policy.limit = (policy.limit / 2) + 1;
  limiter.Define(policy, limiter.definition().declared, operation);
  Sweeper::SweepAll(limiter, operation);
}

}  // namespace hotkv::fuzz
