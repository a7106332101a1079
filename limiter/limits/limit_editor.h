#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "limiter/limiter.h"

namespace hotkv {

// Changes the limits of a limiter's keys, and logs it. A key keeps its usage, also when it moves to another odometer.
class LimitEditor {
 public:
  // Whether closed periods keep the limit with which they ended. A restore has no such limit before it gives one.
  enum class Past : uint8_t { kPinned, kFollows };

  LimitEditor(Limiter& limiter, const Operation& operation, Past past = Past::kPinned)
      : limiter_(limiter), limits_(limiter.limits_), operation_(operation), past_(past) {}

  // No limit takes the override away. `until_us` is when it ends by itself, or 0.
  [[nodiscard]] Failure SetOverride(const Key& key, std::optional<int64_t> limit, int64_t until_us = 0);
  // The same, without asking for room.
  void PutOverride(const Key& key, std::optional<int64_t> limit, int64_t until_us = 0);

  bool IsPlanRequested(const Key& key) const { return limits_.plans().IsRequested(key); }
  bool HasRoomToAssign(const Key& key) const;
  // The plan is one of the policy's, or empty to take the key off its plan. It asks for no room, and cannot fail.
  void Assign(const Key& key, std::string_view plan, SideRecord::Kind kind = SideRecord::Kind::kAssignment);
  // Puts the key on the plan that a request names, unless it has been assigned one. A name that the policy lacks stands
  // for no plan. False if there is no room.
  [[nodiscard]] bool TakeRequestedPlan(const Key& key, std::string_view plan);

  // Ends the requested plans of idle keys, removes overrides that have ended, and rewrites those that still need a
  // former policy. It takes about a millisecond for a whole slice, and returns how much of `most` it has used.
  static constexpr size_t kTidySlice = 1000;
  size_t Tidy(size_t most = kTidySlice);
  bool NeedsTidying() const;
  // Only the first of those, for as many of the keys as a sweep has noted. Returns how many they were.
  size_t EndIdlePlans(size_t most = SIZE_MAX);

  void LogAllOverrides();

 private:
  template <typename Change>
  void KeepingUsage(const Key& key, Change change);
  void Store(const Key& key, const OverrideRecord& record);
  void Remove(const Key& key);
  void Log(std::string_view key, const OverrideRecord& record);
  int64_t now_us() const { return operation_.now.steady_us; }

  Limiter& limiter_;
  KeyLimits& limits_;
  const Operation& operation_;
  Past past_;
};

}  // namespace hotkv
