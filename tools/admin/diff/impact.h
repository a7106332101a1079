#pragma once

#include <cstdint>
#include <string>

#include "limiter/limiter.h"

namespace hotkv::admin {

// What a change of policy does to a limiter's keys. Only those count that have usage, a plan, an override or an anchor.
class Impact {
 public:
  // The piece gets the policy, as the limiter would.
  void Add(Limiter& piece, const Policy& policy, const Operation& operation);

  uint64_t keys() const { return keys_; }
  // Such as "it touches 5 of 9 keys; over their limit: 2 then, 0 now".
  std::string ShowEffect() const;
  // Such as "9 keys: 8 with usage, 5 on a plan and 0 with an override".
  std::string ShowKeys() const;

 private:
  uint64_t keys_ = 0;
  uint64_t with_usage_ = 0;
  uint64_t on_plans_ = 0;
  uint64_t with_overrides_ = 0;
  uint64_t touched_ = 0;
  uint64_t over_before_ = 0;
  uint64_t over_after_ = 0;
  uint64_t losing_usage_ = 0;
};

}  // namespace hotkv::admin
