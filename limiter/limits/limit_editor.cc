#include "limiter/limits/limit_editor.h"

#include <algorithm>
#include <string>

#include "limiter/periods/key_periods.h"
#include "limiter/requests/account.h"
#include "limiter/saving/codec.h"

namespace hotkv {

template <typename Change>
void LimitEditor::KeepingUsage(const Key& key, Change change) {
  if (limiter_.facts().has_periods && past_ == Past::kPinned) KeyPeriods(limiter_, key, operation_).PinLimits();
  if (limiter_.meter_.drain() == nullptr) return change();
  const Usage usage = Account(limiter_, key, operation_).Export();
  change();
  // Even for an idle key: a stored mark that the old odometer had passed may lie ahead of the new one.
  Account(limiter_, key, operation_).Import(usage);
}

Failure LimitEditor::SetOverride(const Key& key, std::optional<int64_t> limit, int64_t until_us) {
  if (limit && limits_.overrides().Find(key) == nullptr && !limiter_.memory_.HasRoomForKey()) return Failure::kMemory;
  PutOverride(key, limit, until_us);
  return Failure::kNone;
}

void LimitEditor::PutOverride(const Key& key, std::optional<int64_t> limit, int64_t until_us) {
  if (limit) {
    KeepingUsage(key, [&] { Store(key, limits_.NewOverride(key, *limit, until_us, now_us())); });
  } else if (limits_.overrides().Find(key) != nullptr) {
    Remove(key);
  }
}

bool LimitEditor::HasRoomToAssign(const Key& key) const {
  return limits_.plans().Find(key) != nullptr || limiter_.memory_.HasRoomForKey();
}

bool LimitEditor::TakeRequestedPlan(const Key& key, std::string_view plan) {
  const SideRecord own = limits_.plans().RecordOf(key);
  if (own.plan == plan || (!own.plan.empty() && own.kind == SideRecord::Kind::kAssignment)) return true;
  if (limiter_.policy().FindPlan(plan) == nullptr) {
    Assign(key, {});
  } else if (HasRoomToAssign(key)) {
    Assign(key, plan, SideRecord::Kind::kRequestedPlan);
  } else {
    return false;
  }
  return true;
}

void LimitEditor::Assign(const Key& key, std::string_view plan, SideRecord::Kind kind) {
  if (limiter_.PlanOf(key) == plan && limits_.plans().RecordOf(key).kind == kind) return;
  // Since its end, the odometer of such an override has followed the old plan.
  if (const OverrideRecord* own = limits_.overrides().Find(key); own != nullptr && own->HasEnded(now_us())) Remove(key);
  KeepingUsage(key, [&] { Account(limiter_, key, operation_).Record({.kind = kind, .plan = plan}); });
}

size_t LimitEditor::Tidy(size_t most) {
  // Each override is followed through all the former policies. The cap keeps up some pace however many they are.
  constexpr size_t kPoliciesPerWork = 50;
  constexpr size_t kMostWorkPerOverride = 32;
  const size_t work = std::clamp<size_t>(limits_.former_policies().size() / kPoliciesPerWork, 1, kMostWorkPerOverride);
  size_t done = EndIdlePlans(most);
  for (; done < most && NeedsTidying(); done += work) {
    if (const std::string* ended = limits_.overrides().FindEnded(now_us())) {
      const std::string key = *ended;
      Remove(limiter_.Hash(key));
    } else if (const auto next = limits_.NextToRewrite(now_us())) {
      Store(limiter_.Hash(next->first), next->second);
    } else {
      limiter_.LogDefinition(operation_);
    }
  }
  return done;
}

size_t LimitEditor::EndIdlePlans(size_t most) {
  std::vector<std::string>& idle = limits_.plans().idle_keys();
  size_t done = 0;
  for (; done < most && !idle.empty(); ++done, idle.pop_back()) {
    const Key key = limiter_.Hash(idle.back());
    if (limits_.plans().IsRequested(key) && !limiter_.keys_.Contains(key)) Assign(key, {});
  }
  if (idle.empty()) idle.shrink_to_fit();
  return done;
}

bool LimitEditor::NeedsTidying() const {
  return !limits_.plans().idle_keys().empty() || !limits_.former_policies().empty() ||
         limits_.overrides().FindEnded(now_us()) != nullptr;
}

void LimitEditor::LogAllOverrides() {
  for (const auto& [key, record] : limits_.overrides().map()) Log(key, record);
}

void LimitEditor::Store(const Key& key, const OverrideRecord& record) {
  limits_.overrides().Set(key, record);
  Log(key.bytes, record);
}

void LimitEditor::Remove(const Key& key) {
  KeepingUsage(key, [&] { limits_.overrides().Remove(key); });
  operation_.changes.Add(
      {.kind = DefinitionChange::Kind::kRemoveOverride, .id = limiter_.id(), .key = std::string(key.bytes)});
}

void LimitEditor::Log(std::string_view key, const OverrideRecord& record) {
  operation_.changes.Add({.kind = DefinitionChange::Kind::kSetOverride,
                          .id = limiter_.id(),
                          .key = std::string(key),
                          .value = Encode(record)});
}

}  // namespace hotkv
