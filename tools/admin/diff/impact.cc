#include "tools/admin/diff/impact.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "limiter/requests/account.h"
#include "tools/admin/console.h"
#include "tools/admin/store/passes.h"

namespace hotkv::admin {
namespace {

struct KeyBefore {
  std::string key;
  int64_t used = 0;
  int64_t limit = 0;
};

std::vector<std::string> ListKeys(Limiter& limiter, const Operation& operation) {
  std::vector<std::string> keys;
  VisitKeysWithUsage(limiter, [&keys](const Key& key) { keys.emplace_back(key.bytes); });
  for (const auto& [key, own] : limiter.overrides()) keys.push_back(key);
  VisitLiveSideRecords(limiter, operation, [&keys](std::string_view key, const SideRecord& record) {
    if (record.is_of_plan() || record.kind == SideRecord::Kind::kAnchor) keys.emplace_back(key);
  });
  std::ranges::sort(keys);
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  return keys;
}

// A window, a rate or a ban is every key's, whatever its limit.
bool DiffersInMoreThanLimits(Policy before, const Policy& after) {
  before.limit = after.limit;
  before.plans = after.plans;
  return before != after;
}

}  // namespace

void Impact::Add(Limiter& piece, const Policy& policy, const Operation& operation) {
  std::vector<KeyBefore> known;
  for (std::string& bytes : ListKeys(piece, operation)) {
    const Key key = piece.Hash(bytes);
    Account account(piece, key, operation);
    const int64_t used = account.Used();
    const bool has_plan = !piece.PlanOf(key).empty();
    const bool has_override = piece.OverrideOf(key, operation.now.steady_us) != nullptr;
    if (used == 0 && !has_plan && !has_override && !piece.ScheduleOf(key)) continue;
    with_usage_ += used > 0 ? 1U : 0U;
    on_plans_ += has_plan ? 1U : 0U;
    with_overrides_ += has_override ? 1U : 0U;
    known.push_back({std::move(bytes), used, account.limit()});
  }
  keys_ += known.size();
  // A key may have got a plan or an anchor since the limiter was first read.
  if (piece.FindConflict(policy, operation)) return;

  const bool touches_all = DiffersInMoreThanLimits(piece.policy(), policy);
  piece.Define(policy, Owner::kConfig, operation);
  for (const KeyBefore& before : known) {
    Account account(piece, piece.Hash(before.key), operation);
    const int64_t used = account.Used();
    touched_ += touches_all || account.limit() != before.limit ? 1U : 0U;
    over_before_ += before.used > before.limit ? 1U : 0U;
    over_after_ += used > account.limit() ? 1U : 0U;
    losing_usage_ += used < before.used ? 1U : 0U;
  }
}

std::string Impact::ShowEffect() const {
  return fmt::format("it touches {} of {}; over their limit: {} then, {} now{}", touched_, ShowCount(keys_, "key"),
                     over_after_, over_before_,
                     losing_usage_ > 0 ? "; " + ShowCount(losing_usage_, "key") + " would lose usage" : "");
}

std::string Impact::ShowKeys() const {
  return fmt::format("{}: {} with usage, {} on a plan and {} with an override", ShowCount(keys_, "key"), with_usage_,
                     on_plans_, with_overrides_);
}

}  // namespace hotkv::admin
