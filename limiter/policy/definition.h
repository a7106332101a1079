// The parts of a limiter that are stored beside its keys.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "limiter/algorithms/odometer.h"
#include "limiter/periods/period_history.h"
#include "limiter/policy/idleness.h"
#include "limiter/policy/policy.h"

namespace hotkv {

// Never reused, so what a dropped limiter left behind cannot reach a new one of the same name. The first is 1.
using LimiterId = uint64_t;

// A policy that a bucket had until this steady time.
struct FormerPolicy {
  Policy policy;
  int64_t until_us = 0;

  bool operator==(const FormerPolicy&) const = default;
};

// Who may change a limiter's policy. The values travel between a daemon and the module.
enum class Owner : uint8_t { kAdmin = 0, kConfig = 1, kApp = 2 };
inline constexpr std::array<std::string_view, 3> kOwnerNames = {"admin", "config", "app"};
inline std::string_view NameOf(Owner owner) { return kOwnerNames.at(static_cast<size_t>(owner)); }

// What seldom changes.
struct Definition {
  std::string name;
  Policy policy;
  // These two are parts of the Odometer.
  Anchor anchor{};
  int64_t floor_ms = 0;
  Owner owner = Owner::kAdmin;
  // It was made by a version whose gates hashed fewer keys, and no daemon has compared it with its config yet.
  bool has_old_keys = false;
  // For IdHash, and above 0 once the limiter has kept one. Unlike the seed of its tables, every copy has the same.
  int64_t id_seed = 0;
  // Of a fixed window.
  PeriodHistory periods{};
  // How often a DEFINE has lifted all bans. A ban counts only while this is what it was at its start.
  int64_t ban_epoch = 0;
  // In a cluster, that of the config file which last declared the limiter, or gave it up.
  int64_t revision = 0;
  // Those of the plans' odometers, in the order of policy.plans. One that is missing is zero.
  std::vector<Anchor> plan_anchors{};
  // Oldest first. They are kept while the anchor of an override may lie in their time.
  std::vector<FormerPolicy> former_policies{};
  // Only of an application's limiter.
  Idleness idleness{};
  // Above 0 while a restore is filling it, and tells that restore from others.
  int64_t draft = 0;

  bool operator==(const Definition&) const = default;
};

// Sums of units, each stopping at 2^63-1.
struct Totals {
  int64_t allowed = 0;
  int64_t denied = 0;
  // By ADJUST and SETTLE, and by a hold that shrinks.
  int64_t charged = 0;
  int64_t refunded = 0;

  bool operator==(const Totals&) const = default;
};

// What traffic and time change.
struct Tally {
  Totals totals{};
  Period period{};

  bool operator==(const Tally&) const = default;
};

// One key's own limit. In a bucket the key also has its own odometer.
struct OverrideRecord {
  int64_t limit = 0;
  Anchor anchor{};
  // In steady time; 0 if it has no end.
  int64_t until_us = 0;

  bool HasEnded(int64_t now_us) const { return until_us != 0 && now_us >= until_us; }
  // What is left of its time, rounded up; empty if it has no end.
  std::optional<int64_t> TtlMs(int64_t now_us) const {
    return until_us != 0 ? std::optional(DivideRoundingUp<int64_t>(until_us - now_us, 1000)) : std::nullopt;
  }
  bool operator==(const OverrideRecord&) const = default;
};

}  // namespace hotkv
