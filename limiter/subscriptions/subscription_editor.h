#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "limiter/periods/key_periods.h"

namespace hotkv {

// ANCHOR and GRANT, for one key of a fixed window. All changes are logged.
class SubscriptionEditor {
 public:
  enum class Refusal : uint8_t { kNone, kMemory, kLiveGrants, kGrants };

  SubscriptionEditor(Limiter& limiter, const Key& key, const Operation& operation)
      : limiter_(limiter), key_(key), operation_(operation) {}

  std::optional<int64_t> anchor_ms() const;
  // In these two, no moment stands for DEFAULT. The second asks for no room, and cannot fail.
  bool HasRoomToAnchor(std::optional<int64_t> moment_ms) const;
  void SetAnchor(std::optional<int64_t> moment_ms, Changeover changeover);
  // For a restore or a copy, which have no ANCHOR to go by. The first period is the current one, and dates that do not
  // suit this limiter give way to those that the anchor has by itself.
  void LoadSchedule(Schedule schedule);

  struct GrantTerms {
    int64_t units = 0;
    // 0 for no end.
    int64_t until_ms = 0;
  };
  // Empty unless the key remembers it.
  std::optional<GrantTerms> FindGrant(std::string_view id) const;
  [[nodiscard]] Refusal SetGrant(std::string_view id, GrantTerms terms);

 private:
  void SetSchedule(Schedule schedule);
  // The key has that anchor, or one with a turn there.
  bool HasTurnAt(std::optional<int64_t> moment_ms) const;

  Limiter& limiter_;
  Key key_;
  const Operation& operation_;
};

}  // namespace hotkv
