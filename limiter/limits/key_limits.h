#pragma once

#include <optional>
#include <string>
#include <vector>

#include "limiter/limits/overrides.h"
#include "limiter/limits/plans.h"
#include "limiter/meter.h"

namespace hotkv {

// The limit of one key at one moment.
struct KeyLimit {
  int64_t limit = 0;
  // In a bucket, unless the key's mark is on the limiter's odometer.
  std::optional<Drain> drain{};

  const Drain* own_drain() const { return drain ? &*drain : nullptr; }
};

// Gives each key its limit: its override, else its plan's, else the limiter's.
//
// In a bucket, each override has an odometer of its own, and there may be too many to anchor anew during a DEFINE. So
// DEFINE only notes the former policy, and an odometer is read by following it from its anchor through those policies.
// When an override ends, its odometer goes on at the speed of the limit beneath. Both are pure functions of time.
// LimitEditor::Tidy later rewrites the overrides, a few at a time, until the former policies can be forgotten.
class KeyLimits {
 public:
  // The meter is the limiter's, and outlives this.
  KeyLimits(const Meter& meter, uint64_t seed, MemoryMeter& memory)
      : meter_(meter), overrides_(seed, memory), plans_(seed, memory) {}

  // True if every key has the limiter's limit.
  bool empty() const { return overrides_.index().size() == 0 && plans_.assignments().size() == 0; }
  // What `empty` reads.
  void Prefetch() const {
    overrides_.index().PrefetchSize();
    plans_.assignments().PrefetchSize();
  }
  [[gnu::noinline]] KeyLimit Of(const Key& key, int64_t now_us);
  // An override that starts now, and whose odometer goes on from the key's.
  OverrideRecord NewOverride(const Key& key, int64_t limit, int64_t until_us, int64_t now_us);

  // Comes before the meter takes the policy.
  void Define(const Policy& policy, int64_t now_us);
  // Comes after the meter has taken the definition's policy.
  void Load(std::span<const Anchor> plan_anchors, std::vector<FormerPolicy> former_policies);

  // The next override of a walk through all of them, anchored anew. At the walk's end it gives none, and forgets the
  // former policies that there were at its start.
  std::optional<std::pair<std::string, OverrideRecord>> NextToRewrite(int64_t now_us);

  Overrides& overrides() { return overrides_; }
  const Overrides& overrides() const { return overrides_; }
  Plans& plans() { return plans_; }
  const Plans& plans() const { return plans_; }
  const std::vector<FormerPolicy>& former_policies() const { return former_policies_; }

 private:
  struct Walk {
    std::string next_key;
    size_t policies_to_forget = 0;
  };

  // `plan` is the key's, or empty.
  Drain DrainOf(const OverrideRecord& own, std::string_view plan, int64_t now_us) const;

  const Meter& meter_;
  Overrides overrides_;
  Plans plans_;
  std::vector<FormerPolicy> former_policies_;
  std::optional<Walk> walk_;
};

}  // namespace hotkv
