#include "tests/fuzz/limiters.h"

#include <vector>

#include "limiter/base/decimal.h"
#include "limiter/limits/limit_editor.h"
#include "limiter/periods/key_periods.h"
#include "limiter/reports/key_search.h"
#include "limiter/reports/key_standing.h"
#include "limiter/requests/account.h"
#include "limiter/requests/request.h"
#include "limiter/subscriptions/subscription_editor.h"
#include "limiter/sweeper.h"
#include "limiter/time/wall_clock.h"
#include "tests/fuzz/target.h"
#include "tests/model/command.h"
#include "tests/model/side_records.h"
#include "tests/model/values.h"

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
  const bool has_charges = Account(limiter, key, operation).Export() != Usage();
  const int64_t held = Account(limiter, key, operation).held().units;
  Require(before.current >= held && (has_charges || before.current == held), "held units are in use");
  Require(has_charges == (before.reset_ms > 0) || before.limit == 0, "what is charged takes time to come back");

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

// Leaves a hold and receipts behind, where there is room for them.
void ExerciseIds(Limiter& limiter, const Key& key, const Operation& operation) {
  using enum UsageRequest::Kind;
  const auto run = [&](const UsageRequest& request, int64_t units) {
    return RunRequest(request, {&limiter, key, units}, operation);
  };
  const auto usage = [&] { return Account(limiter, key, operation).Weigh(0).current; };
  for (const auto& [request, units] : {std::pair<UsageRequest, int64_t>{{.kind = kHold, .id = "a", .ttl_ms = 900}, 1},
                                       {{.kind = kHold, .id = "b", .ttl_ms = 5000}, 1},
                                       {{.kind = kSettle, .id = "a"}, 2},
                                       {{.kind = kAdjust, .id = "c"}, -1},
                                       {{.id = "d", .max_wait_ms = 5000}, 1},
                                       {{.id = "e"}, 1}}) {
    const Failure failure = run(request, units).failure;
    const int64_t used = usage();
    Require(run(request, units).failure == failure && usage() == used, "a request with an id is safe to send again");
  }
}

// Moves the key to another plan, and may leave an override with a time behind.
void ExerciseLimits(Limiter& limiter, const Key& key, const Operation& operation) {
  const auto usage = [&] { return Account(limiter, key, operation).Export(); };
  const Usage before = usage();
  const std::vector<Plan>& plans = limiter.policy().plans;
  LimitEditor editor(limiter, operation);
  editor.Assign(key, plans.empty() || limiter.PlanOf(key) == plans.back().name ? "" : plans.back().name);
  if (key.bytes.size() % 2 == 1) std::ignore = editor.SetOverride(key, 3, operation.now.steady_us + 500'000);
  editor.Tidy(1);
  Require(usage() == before, "a new limit keeps the usage");
}

// A check trusts a key's mark, and all else places every mark anew. Damaged bytes can set the two apart, since a load
// does not compare a mark with its anchor, with the limiter's periods and clocks, or with the time.
bool MayHaveNoRightUsage(Limiter& limiter, const Key& key, const Operation& operation) {
  const KeyPeriods periods(limiter, key, operation);
  const Period& current = limiter.tally().period;
  const int64_t now_ms = operation.now.wall_ms();
  return limiter.ScheduleOf(key) || now_ms < std::max(kFirstUsualMs, current.span.start_ms) ||
         std::ranges::any_of(periods.marks(), [&](const KeyPeriods::Marked& of) { return of.mark > current.number; });
}

void ExerciseSubscription(Limiter& limiter, const Key& key, const Operation& operation) {
  const auto usage = [&] { return Account(limiter, key, operation).Export(); };
  const auto credits = [&] { return StandingOf(limiter, key, operation).credits; };
  const Usage before = usage();
  SubscriptionEditor editor(limiter, key, operation);
  std::ignore = editor.SetGrant("a", {.units = 5});
  const int64_t granted = credits();
  std::ignore = editor.SetGrant("a", {.units = 5});
  editor.SetAnchor(editor.anchor_ms() ? std::nullopt : std::optional(kTestStart.wall_ms() + 1), Changeover::kCarry);
  Require(usage() == before && credits() == granted, "a repeated GRANT and a CARRY keep the usage and the credits");
}

// Of the keys that have anything to tell.
std::set<std::string> DescribeSubscriptions(Limiter& limiter, const Operation& operation) {
  std::set<std::string> lines;
  const auto add = [&](std::string_view bytes, const SideRecord& record) {
    if (record.kind != SideRecord::Kind::kAnchor && record.kind != SideRecord::Kind::kBooks) return;
    const Key key = limiter.Hash(bytes);
    const KeyStanding now = StandingOf(limiter, key, operation);
    if (!now.anchor_ms && now.credits == 0 && now.paid == 0 && now.unpaid == 0) return;
    lines.insert("subscription " + Quoted(bytes) + " " + Describe(SubscriptionOf(limiter, key, operation)));
  };
  uint64_t first = 0;
  do {
    limiter.VisitSideRecords(first, add);
    first = limiter.PageEnd(first) + 1;
  } while (first != 0);
  return lines;
}

void ExerciseSearch(Limiter& limiter, const KeyFilter& filter, const Operation& operation) {
  KeyPage page;
  do {
    const uint64_t cursor = page.cursor;
    page = KeySearch(limiter, filter, operation).NextPage(cursor, 50);
    Require(page.cursor == 0 || page.cursor > cursor, "a walk through the keys ends");
    for (const FoundKey& found : page.keys) Require(found.used > 0 || filter.banned, "a listed key is in use");
  } while (page.cursor != 0);
}

}  // namespace

std::map<std::string, Usage> LiveKeys(Limiter& limiter, const Operation& operation) {
  std::map<std::string, Usage> live;
  std::vector<std::string> keys = KeysOf(limiter);
  // A key whose own period has opened again has no entry until it is charged.
  uint64_t first = 0;
  do {
    limiter.VisitSideRecords(first, [&keys](std::string_view key, const SideRecord& record) {
      if (record.kind == SideRecord::Kind::kAnchor) keys.emplace_back(key);
    });
    first = limiter.PageEnd(first) + 1;
  } while (first != 0);
  for (const std::string& key : keys) {
    if (Usage usage = Account(limiter, limiter.Hash(key), operation).Export(); usage != Usage())
      live[key] = std::move(usage);
  }
  return live;
}

std::string Portrait(Limiter& limiter, const Operation& operation) {
  // Any look may be the first to see that a period has ended.
  const Periods* periods = limiter.PeriodsAt(operation);
  // Only a sweep puts a key back into the table when its period has opened again.
  if (periods != nullptr && periods->has_earlier_numbers()) Sweeper::SweepAll(limiter, operation);
  // Tidying may come at any time, and does away with former policies and with overrides that have ended.
  Definition definition = limiter.definition();
  definition.former_policies.clear();
  std::string text = "limiter " + Encode(definition) + "\ntally " + Encode(limiter.tally()) + "\n";
  for (const auto& [key, own] : limiter.overrides()) {
    if (own.HasEnded(operation.now.steady_us)) continue;
    text.append("override ").append(key).append(" ").append(std::to_string(own.limit));
    text.append(" until ").append(std::to_string(own.until_us)).append("\n");
  }
  for (const auto& [key, usage] : LiveKeys(limiter, operation)) {
    text.append("key ").append(key).append(" ").append(FormatDecimal(usage.femtos, 0));
    for (const Charge& charge : usage.charges) {
      text.append(" ").append(std::to_string(charge.units)).append("@").append(std::to_string(charge.time_ms));
    }
    text += '\n';
  }
  for (const std::string& line : DescribeSideRecords(limiter, operation)) text.append(line).append("\n");
  for (const std::string& line : DescribeSubscriptions(limiter, operation)) text.append(line).append("\n");
  return text;
}

std::string Portrait(Registry& registry, const Operation& operation) {
  std::string text;
  for (const auto& [id, limiter] : registry.limiters()) text += Portrait(*limiter, operation);
  return text;
}

void Exercise(Limiter& limiter, const Operation& operation, bool may_be_damaged) {
  for (const KeyFilter& filter : {KeyFilter(), KeyFilter{.banned = true}, KeyFilter{.periods_ago = 1}})
    ExerciseSearch(limiter, filter, operation);
  // The deadlines of holds, receipts and bans could not be stored.
  if (operation.now.steady_ms() > kMaxTimeMs - (2 * kMaxWindowMs)) return;

  constexpr size_t kMostKeys = 6;
  std::vector<std::string> keys = KeysOf(limiter);
  keys.resize(std::min(keys.size(), kMostKeys));
  keys.emplace_back(limiter.overrides().empty() ? "new" : std::string(limiter.overrides().begin()->first));
  for (const std::string& key : keys) {
    // Such a key only has to do no harm.
    if (may_be_damaged && limiter.facts().has_periods && MayHaveNoRightUsage(limiter, limiter.Hash(key), operation)) {
      std::ignore = Account(limiter, limiter.Hash(key), operation).Check(1);
      SubscriptionEditor(limiter, limiter.Hash(key), operation).SetAnchor(kTestStart.wall_ms(), Changeover::kCarry);
      continue;
    }
    ExerciseKey(limiter, limiter.Hash(key), operation);
    ExerciseIds(limiter, limiter.Hash(key), operation);
    ExerciseLimits(limiter, limiter.Hash(key), operation);
    if (limiter.facts().has_periods) ExerciseSubscription(limiter, limiter.Hash(key), operation);
  }

  Policy policy = limiter.policy();
  policy.limit = (policy.limit / 2) + 1;
  limiter.Define(policy, limiter.owner(), operation);
  Sweeper::SweepAll(limiter, operation);
}

}  // namespace hotkv::fuzz
