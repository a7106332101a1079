// Asks a server whether it would refuse a policy, and changes nothing. It keeps to the rules in front_messages.h.
#pragma once

#include <optional>
#include <string_view>

#include "limiter/policy/policy.h"

namespace hotkv {

// TRY name Trial -> the cause of the refusal, as a packed string, which is empty if there is none
inline constexpr std::string_view kTryCommand = "ratelimit.front.try";

struct Trial {
  std::optional<Policy> policy;
  // It comes from a config file, and not from a DEFINE.
  bool declares = false;
};

void Fields(auto& io, Trial& of) { io(of.policy, of.declares); }

}  // namespace hotkv
