#include "tools/admin/downgrade.h"

#include <fmt/format.h>

#include <algorithm>

#include "limiter/policy_fields.h"
#include "limiter/text.h"
#include "tools/admin/console.h"

namespace hotkv::admin {
namespace {

bool IsLeftOut(const Policy& policy) {
  constexpr Algorithm kLastOriginalAlgorithm = Algorithm::kFixedWindow;
  return policy.algorithm > kLastOriginalAlgorithm;
}

// A sliding window as long as the longest year allows no more in any year than its limit.
void TurnIntoSlidingYear(LimiterLine& line) {
  constexpr int64_t kLeapYearMs = int64_t{366} * 86'400'000;
  line.policy.algorithm = Algorithm::kSlidingWindow;
  line.policy.calendar = CalendarUnit::kNone;
  line.policy.time_zone.clear();
  line.policy.window_ms = kLeapYearMs;
  line.period.reset();
}

}  // namespace

void Downgrade::AddLimiter(LimiterLine line) {
  const std::string name = Quoted(line.name);
  if (IsLeftOut(line.policy)) {
    limiter_warnings_.push_back(fmt::format("leaves out the {} limiter {}", NameOf(line.policy.algorithm), name));
    return;
  }
  if (line.policy.calendar == CalendarUnit::kYear) {
    TurnIntoSlidingYear(line);
    limiter_warnings_.push_back(fmt::format("turns the yearly limiter {} into a sliding window of 366 days", name));
  }
  for (const PolicyField& field : PolicyFields().subspan(kOriginalPolicyFields)) {
    if (!field.Text(line.policy)) continue;
    limiter_warnings_.push_back(fmt::format("leaves out '{}' of limiter {}", field.dump_name, name));
  }
  writer_.AddLimiter(line);
}

void Downgrade::AddOverride(Limiter& limiter, std::string_view key, const OverrideRecord& own) {
  const Policy& policy = limiter.policy();
  if (IsLeftOut(policy)) return;
  if (own.until_us == 0) return writer_.AddOverride(limiter.name(), key, own);
  const Plan* plan = policy.FindPlan(limiter.PlanOf(limiter.Hash(key)));
  const int64_t limit_after = plan != nullptr ? plan->limit : policy.limit;
  const bool is_stricter = own.limit < limit_after;
  ++(is_stricter ? made_permanent_ : ended_early_);
  if (is_stricter || plan != nullptr) {
    writer_.AddOverride(limiter.name(), key, {.limit = std::min(own.limit, limit_after)});
  }
}

void Downgrade::AddKey(const Limiter& limiter, std::string_view key, const Usage& usage) {
  if (limiter.policy().calendar != CalendarUnit::kYear) return writer_.AddKey(limiter.name(), key, usage);
  // Charged at the year's start, the units come back within a day of its end.
  const Charge charge = {
      .time_ms = std::max<int64_t>(1, std::min(limiter.tally().period.span.start_ms, now_.wall_ms())),
      .units = Saturate(usage.femtos / kFemtosPerUnit)};
  writer_.AddKey(limiter.name(), key, {.charges = {charge}});
}

void Downgrade::AddSideRecord(Limiter& limiter, std::string_view key, const SideRecord& record) {
  if (record.kind != SideRecord::Kind::kAssignment || IsLeftOut(limiter.policy())) {
    ++omitted_.at(SideRowOf(record));
    return;
  }
  ++assignments_;
  if (limiter.OverrideOf(limiter.Hash(key), now_.steady_us) != nullptr) return;
  writer_.AddOverride(limiter.name(), key, {.limit = limiter.policy().FindPlan(record.plan)->limit});
}

std::vector<std::string> Downgrade::Warnings() const {
  std::vector<std::string> warnings = limiter_warnings_;
  if (assignments_ > 0) {
    warnings.push_back(fmt::format("leaves out {}: a key without an override gets its plan's limit as one",
                                   ShowCount(assignments_, "assignment")));
  }
  if (made_permanent_ > 0) {
    warnings.push_back(fmt::format("makes {} with a TTL permanent, where the key's limit would rise at the end",
                                   ShowCount(made_permanent_, "override")));
  }
  if (ended_early_ > 0) {
    warnings.push_back(fmt::format("ends {} with a TTL now, where the key's limit would not rise at the end",
                                   ShowCount(ended_early_, "override")));
  }
  for (const std::string& count : ShowSideCounts(omitted_)) warnings.push_back("leaves out " + count);
  return warnings;
}

}  // namespace hotkv::admin
