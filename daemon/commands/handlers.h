// The RATELIMIT.* handlers. Each checks its arguments from left to right, then finds the limiter, and only then acts.
#pragma once

#include "daemon/commands/call.h"

namespace hotkv {

// Without a COUNT: for TOP, and for a page of KEYS or OVERRIDES.
inline constexpr int64_t kUsualTopCount = 10;
inline constexpr int64_t kUsualPageCount = 100;

// usage_commands.cc
void RunCheck(const Call& call);
void RunCheckAll(const Call& call);
void RunHold(const Call& call);
void RunSettle(const Call& call);
void RunPeek(const Call& call);
void RunReset(const Call& call);
void RunAdjust(const Call& call);

// hits_command.cc
void RunHits(const Call& call);

// throttle_command.cc
inline constexpr std::string_view kCellLimiter = "cl.throttle";
void RunThrottle(const Call& call);
void RunCellThrottle(const Call& call);

// definition_commands.cc
void RunCreate(const Call& call);
void RunDefine(const Call& call);
void RunEnsure(const Call& call);
void RunDrop(const Call& call);

// key_limit_commands.cc
void RunOverride(const Call& call);
void RunAssign(const Call& call);

// subscription_commands.cc
void RunAnchor(const Call& call);
void RunGrant(const Call& call);

// loading/load_command.cc
void RunLoad(const Call& call);

// report_commands.cc
void RunStats(const Call& call);
void RunInfo(const Call& call);
// The reply of INFO without a key.
void DescribeLimiter(const Call& call, Limiter& limiter);

// export_commands.cc
void RunExport(const Call& call);
void RunInspect(const Call& call);

// list_commands.cc
void RunEvents(const Call& call);
void RunKeys(const Call& call);
void RunList(const Call& call);
void RunOverrides(const Call& call);
void RunTop(const Call& call);

}  // namespace hotkv
