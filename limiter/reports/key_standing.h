// What a limiter knows of one key beside its usage, for INFO and the status page.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "limiter/limiter.h"

namespace hotkv {

struct LiveGrant {
  std::string id;
  int64_t units = 0;
  int64_t left = 0;
  std::optional<int64_t> until_ms{};
};

struct KeyStanding {
  // Empty if the key is on none.
  std::string plan{};
  std::optional<int64_t> override_limit{};
  // Empty also for an override without an end.
  std::optional<int64_t> override_ttl_ms{};
  Held held{};
  // 0 if the key is free.
  int64_t banned_ms = 0;

  // The rest is of a fixed window.
  std::optional<Span> period{};
  std::optional<int64_t> anchor_ms{};
  int64_t credits = 0;
  int64_t paid = 0;
  int64_t unpaid = 0;
  // In the order of spending.
  std::vector<LiveGrant> grants{};
};

KeyStanding StandingOf(Limiter& limiter, const Key& key, const Operation& operation);

}  // namespace hotkv
