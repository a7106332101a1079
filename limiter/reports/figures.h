// What the metrics, INFO and the status page show of a limiter beside its policy.
#pragma once

#include <cstdint>

#include "limiter/limiter.h"

namespace hotkv {

struct Figures {
  static Figures Of(const Limiter& limiter) {
    return {.totals = limiter.counters().totals(),
            .recent = limiter.counters().recent(),
            .keys = limiter.key_count(),
            .holds = static_cast<int64_t>(limiter.hold_count()),
            .receipts = static_cast<int64_t>(limiter.receipt_count()),
            .has_denied_keys = limiter.counters().has_denied_keys(),
            .at_max_keys = limiter.FindLackOfRoom() == Failure::kMaxKeys,
            .overrides = static_cast<int64_t>(limiter.overrides().size())};
  }

  // For those of several partitions or limiters together.
  void Add(const Figures& more) {
    for (const auto total : {&Totals::allowed, &Totals::denied, &Totals::charged, &Totals::refunded}) {
      totals.*total = SaturatingAdd(totals.*total, more.totals.*total);
    }
    recent = {SaturatingAdd(recent.allowed, more.recent.allowed), SaturatingAdd(recent.denied, more.recent.denied)};
    keys += more.keys;
    holds += more.holds;
    receipts += more.receipts;
    has_denied_keys |= more.has_denied_keys;
    at_max_keys |= more.at_max_keys;
    overrides += more.overrides;
  }

  Totals totals{};
  Activity recent{};
  int64_t keys = 0;
  int64_t holds = 0;
  int64_t receipts = 0;
  bool has_denied_keys = false;
  bool at_max_keys = false;
  int64_t overrides = 0;
};

}  // namespace hotkv
